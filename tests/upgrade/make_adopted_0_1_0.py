"""Make adopted-0.1.0.tar.xz. Run it from the checkout, with the path of the `ocrew` of release 0.1.0."""

import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.adoption.repos import lay_out
from tests.commands.test_adopt import OWNERS
from tests.support.fleet import commit_all
from tests.support.projects import git
from tests.support.released import ADOPTED_ARCHIVE

FILES = {path: text for path, text in OWNERS.items() if path != "README.md"} | {
    "README.rdoc": "= Ours\n",
    ".gitignore": "profiles.yml\n.env*\n!.env.ci",
    ".prettierrc": "{}\n",
}


def main(ocrew):
    with TemporaryDirectory() as scratch, tarfile.open(ADOPTED_ARCHIVE, "w:xz") as archive:
        repo = lay_out(Path(scratch, "adopted"), FILES)
        git(repo, "tag", "before")
        subprocess.run([ocrew, "adopt", repo], check=True)
        commit_all(repo)
        (repo / ".ocrew/local/last-sync").unlink()
        archive.add(
            repo, "adopted", filter=lambda entry: None if entry.name.endswith((".sample", ".pyc")) else entry
        )


if __name__ == "__main__":
    main(sys.argv[1])
