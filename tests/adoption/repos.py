"""Small repositories, as their owners have them before the crew comes."""

from tests.support.fleet import commit_all, run
from tests.support.projects import git


def write_files(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())


def lay_out(root, files):
    write_files(root, files)
    git(root, "init", "-q")
    commit_all(root)
    return root


def adopted(root, *options):
    """Adopt and commit. Returns what was printed, on one line."""
    status, output = run("adopt", root, *options)
    assert status == 0, output
    commit_all(root)
    return " ".join(output.split())


def removed(root):
    status, output = run("remove", root)
    assert status == 0, output
    return " ".join(output.split())


def clone_of(root, *options):
    clone = root.with_name("clone")
    git(root.parent, "clone", "-q", *options, root.as_uri(), clone)
    return clone
