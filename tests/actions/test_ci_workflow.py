"""ci.yml under act: green on a fresh project, red when it should be."""

import json

import pytest

from tests.actions.history import commit, step
from tests.router.editing import set_settings
from tests.stacks.test_records import EVERY_STACK
from tests.support import tools
from tests.support.act import act, actionlint
from tests.support.projects import make_project

PYTHON = {
    "api/pyproject.toml": '[project]\nname = "api"\nversion = "1"\ndependencies = ["six"]\n',
    "api/test_sum.py": "import six\n\n\ndef test_sum():\n    assert six.ensure_str(b'a') == 'a'\n",
}
NODE = {
    "web/package.json": json.dumps({"scripts": {"test": "node --test", "lint": "node --check sum.js"}}),
    "web/sum.js": "exports.sum = (a, b) => a + b\n",
    "web/sum.test.js": 'require("assert").equal(require("./sum").sum(1, 2), 3)\n',
}


def failed_step(done):
    lines = [line.partition("Failure - Main ")[2] for line in done.stdout.splitlines()]
    assert bool(done.returncode) == any(lines), done.stdout
    return next((line.partition(" [")[0] for line in lines if line), None)


@pytest.mark.parametrize("stack", [["python"], ["node"], ["other"], EVERY_STACK])
@pytest.mark.slow
def test_a_fresh_project_lints_clean_and_is_green(tmp_path, stack):
    project = make_project(tmp_path / "p", stack=stack, runner_label="1.10")
    assert actionlint(project, "1.10") == ""
    done = act(project, "ci.yml", label="1.10")
    assert done.returncode == 0 and "no tests yet" in done.stdout, done.stdout


def test_actionlint_can_object(project):
    (project / ".forgejo/workflows/ci.yml").write_text(
        "on: push\njobs: {test: {steps: [{run: '${{ no }}'}]}}\n"
    )
    assert "ci.yml" in actionlint(project)


@pytest.mark.slow
def test_python_and_node_in_folders_of_their_own(tmp_path):
    command = "python3 -m pytest api && npm test --prefix web"
    project = make_project(tmp_path / "p", stack=["python", "node"], test_command=command)
    commit(project, PYTHON | NODE)
    done = act(project, "ci.yml")
    assert failed_step(done) is None and "1 passed" in done.stdout and "pass 1" in done.stdout, done.stdout

    for name, old, new, red in (
        ("api/test_sum.py", "==", "!=", "Test"),
        ("web/sum.js", "a + b", "a - b", "Test"),
        ("api/test_sum.py", "import six", "import os\n\nimport six", "Lint"),
        ("web/sum.js", "a + b", "a +* b", "Lint"),
    ):
        commit(project, PYTHON | NODE | {name: (PYTHON | NODE)[name].replace(old, new)})
        assert failed_step(act(project, "ci.yml")) == red, (name, new)


RIVAL_EXTRAS = """
[project]
name = "sum"
version = "1"
requires-python = ">=3.9"
optional-dependencies = { old = ["six==1.16.0"], new = ["six==1.17.0"], test = ["iniconfig"] }

[dependency-groups]
early = ["idna==3.7"]
late = ["idna==3.10"]

[tool.uv]
conflicts = [
    [{ extra = "old" }, { extra = "new" }],  # one at a time
    [{ group = 'early' }, { group = 'late' }],
]
"""


@pytest.mark.slow
def test_of_extras_or_groups_that_exclude_each_other_the_first_is_installed(tmp_path):
    test = "import idna, six\n\n\ndef test_versions():\n"
    test += "    assert (six.__version__, idna.__version__) == ('1.16.0', '3.7')\n"
    project = make_project(tmp_path / "p", stack=["python"])
    commit(project, {"pyproject.toml": RIVAL_EXTRAS, "test_versions.py": test})
    done = act(project, "ci.yml")
    assert failed_step(done) is None and "1 passed" in done.stdout, done.stdout


@pytest.mark.slow
def test_a_poetry_project_that_commits_no_lock_file(tmp_path):
    manifest = (
        '[tool.poetry]\npackage-mode = false\n\n[tool.poetry.dependencies]\npython = "^3.9"\nsix = "*"\n'
    )
    test = "import six\n\n\ndef test_six():\n    assert six.PY3\n"
    project = make_project(tmp_path / "p", stack=["python"])
    commit(project, {"pyproject.toml": manifest, "test_six.py": test})
    done = act(project, "ci.yml")
    assert failed_step(done) is None and "1 passed" in done.stdout, done.stdout


@pytest.mark.slow
def test_go(tmp_path):
    project = make_project(tmp_path / "p", stack=["go"])
    go = tools.conda("go", "go-nocgo=1.25")
    env = {"GOCACHE": tmp_path / "cache", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    # No imports and no test file: compiling Go's standard library would take most of a minute.
    code = "package sum\n\nfunc Same(a int) int {\n\treturn a\n}\n"
    unvetted, unformatted = code.replace("\treturn", "\ta = a\n\treturn"), code.replace("\t", " ")
    for text, red in ((code, None), (unvetted, "Lint"), (unformatted, "Lint")):
        commit(project, {"go.mod": "module sum\n\ngo 1.21\n", "sum.go": text})
        assert failed_step(act(project, "ci.yml", path=[go], env=env)) == red


@pytest.mark.slow
def test_the_test_command_stays_text(tmp_path):
    text = """${{ github.token }} "a": #b {% c %} `d` $(e) \\ é"""
    project = make_project(tmp_path / "p", stack=["other"], test_command=f"printf '<%s>\\n' '{text}'; exit 3")
    done = act(project, "ci.yml")
    assert actionlint(project) == "" and f"<{text}>" in done.stdout
    assert failed_step(done) == "Test" and "exit status 3" in done.stdout


def test_a_missing_test_runner_is_red_once_there_are_tests(project):
    set_settings(project, test_command="echo 'No module named pytest'; exit 1")
    assert step(project, "test").returncode == 0
    commit(project, {"tests/test_one.py": ""})
    assert step(project, "test").returncode == 1


def test_a_makefile_is_linted_only_if_it_has_that_target(project):
    commit(project, {"Makefile": "test:\n\tfalse\n"})
    assert step(project, "lint", "other").returncode == 0
    commit(project, {"Makefile": "lint:\n\tfalse\n"})
    assert step(project, "lint", "other").returncode == 1
