"""Make project-0.2.0.tar.xz. Run it from the checkout, with the path of the `ocrew` to make it with."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.fleet import BACKEND, append, commit_all, replace
from tests.support.projects import git

ARCHIVE = Path(__file__).with_name("project-0.2.0.tar.xz")
# Git's own compression would hide the repeats from xz.
GIT_CONFIG = "[user]\nname = Owner\nemail = owner@example.test\n[core]\ncompression = 0\n"
HOUSE = """\
roles: [{name: dba, like: backend, description: Owns schemas}]
mcp: [{name: docs, url: "https://docs.example.test/mcp", agents: [research]}]
house_rules:
  - {tool: bash, pattern: "frob *", action: deny}
  - {tool: webfetch, action: allow, agents: [backend]}
"""


def edit_by_hand(project):
    agents, last_rule = project / ".opencode/agents", '    "git rebase *": deny\n'
    replace(project / BACKEND, last_rule, f'{last_rule}    "frob plan *": allow # ours\n')
    append(agents / "writer.md", "Write British English.\n")
    (agents / "blogger.md").rename(agents / "posts.md")
    (agents / "frontend.md").unlink()
    (agents / "qa.md").write_bytes((agents / "qa.md").read_bytes().replace(b"\n", b"\r\n"))
    (agents / "helper.md").write_text("---\nmode: subagent\npermission:\n  bash: allow\n---\nHelp.\n")
    replace(project / ".ocrew/settings.json", '"protected": [', '"protected": ["infra/*", ')


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if "__pycache__" in member.name or member.name.endswith(".sample") else member


def main(ocrew):
    with TemporaryDirectory() as home, tarfile.open(ARCHIVE, "w:xz") as archive:
        os.environ["HOME"] = home
        Path(home, ".gitconfig").write_text(GIT_CONFIG)
        house, project = Path(home, "house.yml"), Path(home, "shop")
        house.write_text(HOUSE)
        subprocess.run([ocrew, "new", "shop", "--defaults"], cwd=home, check=True)
        edit_by_hand(project)
        commit_all(project)
        options = ["--house", "house.yml", "--resolve", "mine", "--commit"]
        subprocess.run([ocrew, "sync", "shop", *options], cwd=home, check=True)
        assert git(project, "status", "--short") == ""
        append(project / "AGENTS.md", "In no commit.\n")
        for path in (house, project):
            archive.add(path, path.name, filter=without_owner)


if __name__ == "__main__":
    main(sys.argv[1])
