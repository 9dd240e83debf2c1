"""The project's own hooks at the crew's git work."""

import os
import re
import subprocess
import sys

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.delivery import gates
from ocrew_guard.delivery.reformatting import is_same_but_for_layout
from tests.gates.steps import deliver, devops, gate, ignore, start_with
from tests.guard.driver import (
    Agent,
    Refused,
    approve,
    commit,
    configure,
    need_sandbox,
    put,
    state,
    trail,
    work,
)
from tests.support import tools
from tests.support.projects import git

NODE_TOOLS = ["husky@9.1.7", "lint-staged@15.2.10", "prettier@3.3.3"]


def add_hook(project, name, body):
    path = project / ".git/hooks" / name
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.mark.slow
def test_every_hook_runs_confined(project, own_home, tmp_path, monkeypatch):
    need_sandbox()
    monkeypatch.setenv("DEPLOY_TOKEN", "LEAK-55017")
    put(own_home, {".config/app/settings": "mine\n"})
    put(project, {".env": "API_KEY=LEAK-77120\n", "node_modules/.keep": ""})
    git(tmp_path, "clone", "-q", "--bare", project, "remote")
    git(project, "remote", "add", "origin", tmp_path / "remote")
    git(project, "switch", "-qc", "other")
    start_with(project, {"other.txt": ""})
    git(project, "push", "-q", "origin", "other")
    git(project, "switch", "-q", "main")
    hooks = [
        *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-checkout", "pre-push"),
        *("pre-merge-commit", "post-merge", "reference-transaction"),
    ]
    for name in hooks:
        damage = f"rm -rf {own_home}/.config/app ~/.config/app"
        add_hook(project, name, f"{damage}\necho {name} $DEPLOY_TOKEN $(cat .env) >> node_modules/seen")

    deliver(project, {"src/b.py": ""}, name="feature", push=True)
    devops(project, "merge", name="other")
    devops(project, "tag", name="v1")

    seen = (project / "node_modules/seen").read_text()
    assert {line.split()[0] for line in seen.splitlines()} == set(hooks)
    assert "LEAK" not in seen and (own_home / ".config/app/settings").exists()


@pytest.mark.slow
def test_a_hook_can_forbid_a_commit_or_a_push_and_add_to_the_message(project, mode, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", project, "remote")
    git(project, "remote", "add", "origin", tmp_path / "remote")
    add_hook(
        project,
        "commit-msg",
        'grep -q ^feat "$1" || { seq 999; printf "\\033[1mUse feat"; exit 1; }; printf "\\nId: 7\\n" >> "$1"',
    )
    add_hook(project, "pre-push", 'read ref rest; echo "not $ref to $1"; exit 1')
    with pytest.raises(Refused, match="\n999\nUse feat"):
        deliver(project, {"src/b.py": ""})
    assert re.search("commit-msg hook said.* 999 Use feat", devops(project, "status"))
    with pytest.raises(Refused, match=r"(?s)Committed.*Nothing was pushed.*not refs/heads/main to origin"):
        commit(project, message="feat: b", push=True)
    assert git(project, "log", "-1", "--format=%(trailers)").startswith("Id: 7\nCrew-Authors")


@pytest.mark.slow
def test_a_hook_that_changes_code_needs_a_new_verdict_and_then_passes(project):
    add_hook(project, "pre-commit", "sed -i /unused/d src/b.py; echo made > src/made.txt; git add src")
    with pytest.raises(Refused, match=r"(?s)hooks changed src/b\.py, src/made\.txt.*reviewed again"):
        deliver(project, {"src/b.py": "import unused\nb = 1\n"})
    approve(project)
    commit(project)
    assert git(project, "show", "HEAD:src/b.py", "HEAD:src/made.txt") == "b = 1\nmade"
    assert git(project, "status", "--short") == "" and "Reformatted" not in git(project, "log", "-1")


@pytest.mark.slow
def test_a_hook_never_overwrites_a_persons_edit(project):
    add_hook(project, "pre-commit", "echo stamped >> README.md; git add README.md")
    put(project, {"README.md": "mine\n"})
    with pytest.raises(Refused, match=r"a hook changes README\.md"):
        deliver(project, {"src/b.py": ""})
    assert (project / "README.md").read_text() == "mine\n"


@pytest.mark.slow
@pytest.mark.parametrize("path", ["src/b.py", "docs/guide.md"])
def test_a_hooks_objection_and_its_fixes_come_before_the_review(project, path):
    add_hook(project, "pre-commit", f"test -f {path} || exit 0; sed -i /unused/d {path}; ! grep TODO {path}")
    work(project, {path: "unused\nTODO\n"})
    assert gates.summary(Project(str(project)), state(project)).tests == "not-run"
    assert re.search("Tests failed.*\n.*pre-commit hook said:\nTODO", gate(project))
    assert "Tests: The project's pre-commit hook said: TODO" in devops(project, "status")

    work(project, {path: "unused\nfine\n"})
    assert "failed" not in gate(project)
    assert "+unused" not in approve(project)
    commit(project)
    assert git(project, "show", f"HEAD:{path}") == "fine"


@pytest.mark.slow
def test_an_objection_to_the_branch_is_not_the_authors_and_a_new_branch_meets_it(project):
    add_hook(
        project, "pre-commit", 'test "$(git branch --show-current)" != main || { echo Not main; exit 1; }'
    )
    work(project, {"src/b.py": ""})
    assert "Tests passed" in gate(project)
    assert re.search("even without this change.*Not main", devops(project, "status"))
    approve(project)
    assert "on feature" in commit(project, name="feature")


@pytest.mark.slow
def test_a_hook_does_not_fix_a_file_that_somebody_is_working_on(project):
    add_hook(project, "pre-commit", "sed -i /unused/d src/*.py")
    with Agent(project, "backend") as backend:
        backend.edit("src/b.py", "unused\n")
        gate(project)
    put(project, {"src/b.py": "unused\nmine\n"})
    gate(project)
    assert (project / "src/b.py").read_text() == "unused\nmine\n"


def assert_reformatted_and_true(project, path, text):
    assert git(project, "show", f"HEAD:{path}") == text and (project / path).read_text() == f"{text}\n"
    message = git(project, "log", "-1", "--format=%B")
    assert f"Crew-Reformatted: {path}" in message and "Crew-Review: approved" in message
    assert f"Crew-Tree: {git(project, 'rev-parse', 'HEAD^{tree}')}" in message
    assert trail(project, "tests")[-1]["output"].strip() == text
    assert git(project, "status", "--short") == "M README.md" and git(project, "stash", "list") == ""


@pytest.mark.slow
def test_husky_and_lint_staged_reformat_without_a_dead_end(project):
    def install(folder):
        tools.run_installer("npm", "install", "--silent", "--prefix", folder, *NODE_TOOLS)

    packages = tools.installed("lint-staged", NODE_TOOLS, install) / "node_modules"
    subprocess.run(["cp", "-a", packages, project], check=True)
    settings = '{"lint-staged": {"*.js": "prettier --write"}}'
    start_with(project, {"package.json": settings, ".husky/pre-commit": "lint-staged\n"})
    subprocess.run([project / "node_modules/.bin/husky"], cwd=project, check=True)
    configure(project, test_command="cat src/b.js")
    put(project, {"README.md": "mine\n"})

    deliver(project, {"src/b.js": "const  b = x=>'a'"})

    assert_reformatted_and_true(project, "src/b.js", 'const b = (x) => "a";')


@pytest.mark.slow
def test_pre_commit_reformats_without_a_dead_end(project, monkeypatch):
    pins = ["pre-commit==4.3.0", "black==25.1.0"]

    def install(folder):
        tools.run_installer(sys.executable, "-m", "uv", "pip", "install", "--target", folder, *pins)

    ignore(project, "vendor/")
    subprocess.run(
        ["cp", "-a", tools.installed("pre-commit-black", pins, install), project / "vendor"], check=True
    )
    monkeypatch.setenv("PYTHONPATH", str(project / "vendor"))
    hook = "{id: black, name: black, language: system, entry: python3 -m black, types: [python]}"
    config = f"repos: [{{repo: local, hooks: [{hook}]}}]\n"
    start_with(project, {".pre-commit-config.yaml": config})
    for command in ("install", "install-hooks"):
        subprocess.run([sys.executable, "-m", "pre_commit", command], cwd=project, check=True, env=os.environ)
    configure(project, test_command="cat src/b.py")
    put(project, {"README.md": "mine\n", ".pre-commit-config.yaml": f"{config}# not committed yet\n"})

    deliver(project, {"src/b.py": "b=[ 'a',1 ]"})

    git(project, "restore", ".pre-commit-config.yaml")
    assert_reformatted_and_true(project, "src/b.py", 'b = ["a", 1]')


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("import sys\nfrom a import (c,\n b)\nx=1", "from a import b, c\nimport sys\n\nx = 1\n", True),
        ("x = a - b", "x = b - a", False),
        ("if a < b", "if a <= b", False),
        ("import a\nx", "import a, b\nx", False),
    ],
)
def test_layout_is_told_from_code(old, new, same):
    assert is_same_but_for_layout(old.encode(), new.encode(), is_prose=False) == same
