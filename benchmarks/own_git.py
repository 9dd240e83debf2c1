"""A person's own git, with ocrew and without, while nothing is claimed. Run: python benchmarks/own_git.py"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import Cost, medians, timed

COMMITS, REFS = 50, 500
OCREW = (sys.executable, "-m", "ocrew")


def git(repo: Path, *words: str, stdin: str = "") -> None:
    subprocess.run(["git", *words], cwd=repo, input=stdin, text=True, capture_output=True, check=True)


def make_plain(repo: Path) -> None:
    """A project without ocrew's hook, with a branch to rebase and a remote to fetch from."""
    subprocess.run([*OCREW, "new", repo, "--defaults"], capture_output=True, check=True)
    subprocess.run([*OCREW, "guard", "uninstall"], cwd=repo, capture_output=True, check=True)
    for key, value in (("user.name", "Timing"), ("user.email", "timing@example.test"), ("gc.auto", "0")):
        git(repo, "config", key, value)
    git(repo, "switch", "-c", "work")
    for number in range(COMMITS):
        (repo / "notes.txt").write_text(str(number))
        git(repo, "add", "notes.txt")
        git(repo, "commit", "-m", "Note")
    git(repo.parent, "clone", "--bare", repo.name, "remote")
    branches = "".join(f"create refs/heads/topic/{number} HEAD\n" for number in range(REFS))
    git(repo.parent / "remote", "update-ref", "--stdin", stdin=branches)


def commit(repo: Path) -> Cost:
    with (repo / "notes.txt").open("a") as notes:
        notes.write("more")
    cost = timed("git", "commit", "-am", "More", cwd=repo)
    git(repo, "reset", "--hard", "HEAD~")
    return cost


def rebase(repo: Path) -> Cost:
    return timed("git", "rebase", "--force-rebase", "main", cwd=repo)


def fetch(repo: Path) -> Cost:
    shutil.rmtree(repo / ".git/refs/remotes", ignore_errors=True)
    return timed("git", "fetch", "../remote", "refs/heads/topic/*:refs/remotes/origin/*", cwd=repo)


def compare(folder: Path, title: str) -> None:
    plain, guarded = folder / "plain", folder / "guarded"
    shutil.copytree(plain, guarded, symlinks=True)
    subprocess.run([*OCREW, "guard", "install"], cwd=guarded, check=True)
    print(title)
    for work, rounds in ((commit, 41), (rebase, 5), (fetch, 5)):
        without, with_ocrew = medians([partial(work, plain), partial(work, guarded)], rounds)
        print(
            f"  {work.__name__:8}{without.wall * 1000:7.1f} ms without,"
            f"{with_ocrew.wall * 1000:7.1f} ms with ocrew"
            f"  {with_ocrew.wall / without.wall:.2f}x ({with_ocrew.cpu / without.cpu:.2f}x CPU)"
        )
    shutil.rmtree(guarded)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        make_plain(Path(name, "plain"))
        compare(Path(name), "With no hooks")
        hook = Path(name, "plain/.git/hooks/pre-commit")
        hook.write_text("#!/bin/sh\ngit diff --cached --check\n")
        hook.chmod(0o755)
        compare(Path(name), "With a one-line pre-commit hook")
        git(Path(name, "plain"), "config", "core.hooksPath", ".githooks")
        compare(Path(name), "With core.hooksPath")
