"""`ocrew guard open`, and the hints that name it."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrew_guard.core import jsonedit, jsonfile, settings
from tests.guard.driver import Agent, person, put
from tests.support.fleet import sync
from tests.support.projects import git
from tests.support.released import project_from_0_1_0

EDITED_BY_HAND = (
    '\ufeff// Mine\r\n{\r\n\t"needs": { /* why */\r\n\t\t"qa": {"ports": [\r\n'
    "\t\t\t5432, // the database\r\n\t\t]},\r\n\t},\r\n}\r\n"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "worked"),
    [
        ("cat ~/data/set.csv", "a,b\n"),
        ("cat linked/set.csv", "a,b\n"),
        ("cat ../other/notes", "theirs\n"),
        ("echo x > {home}/data/out && echo written", "written\n"),
        ('test -n "${{NPM_TOKEN:?is required}}" && echo set', "set\n"),
    ],
)
def test_a_failure_names_the_command_that_cures_it(project, backend, home, monkeypatch, command, worked):
    monkeypatch.setenv("NPM_TOKEN", "npm-token-12345")
    put(home, {"data/set.csv": "a,b\n", "code/other/notes": "theirs\n"})
    (project / "linked").symlink_to(home / "data")
    command = command.format(home=home)

    _, hint = backend.shell(command).split("[ocrew] ")
    assert "\n" not in hint
    assert person(project, *shlex.split(hint.split("`")[-2])[2:]).returncode == 0

    assert backend.shell(command) == worked
    assert worked not in Agent(project, "qa").shell(command)
    assert git(project, "status", "--short") == "?? linked"


def test_an_opened_repository_keeps_its_secret_files(project, backend, home):
    put(home / "code/other", {".git/HEAD": "", ".env": "private\n", "api/lib.py": "code\n"})
    person(project, "open", "path", "../other")

    assert backend.shell("cat ../other/.en? ../other/api/lib.py") == "code\n"

    put(home, {"code/other/api/.env": "private\n"})
    assert backend.shell("ls -A ../other/api; cat ../other/api/.en?") == ".env\nlib.py\n"


@pytest.mark.slow
def test_a_failure_that_the_sandbox_did_not_cause_gets_no_hint(backend):
    said = backend.shell("cat missing ~/missing /usr/missing; curl -sS localhost:1; echo DB_TOKEN is not set")
    assert "No such file" in said and "[ocrew]" not in said


def test_the_program_that_complains_is_not_the_path_to_open(backend):
    said = backend.shell("/bin/bash -c 'echo x > AGENTS.md'")
    assert "keeps git's files, protected files" in said and "open path /bin" not in said


@pytest.mark.slow
def test_an_opening_for_the_project_and_every_role(project, home):
    for _ in range(2):
        person(project, "open", "path", home / "data", "--write", "--project")
    person(project, "open", "host", "LOCALHOST:8080", "--project")

    needs = settings.load(str(project)).needs_of("qa")
    assert (needs.writable, needs.ports) == (("~/data",), (8080,))
    assert git(project, "diff", "--numstat") == "1\t1\t.ocrew/settings.json"


def test_comments_and_line_endings_are_kept(project):
    path = project / settings.PERSONAL
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(EDITED_BY_HAND.encode())

    person(project, "open", "port", "6379", "--role", "qa")

    assert path.read_bytes().decode() == EDITED_BY_HAND.replace("database\r\n", "database\r\n\t\t\t6379,\r\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "port 70000",
        "port http",
        "host https://a.test/x",
        "variable A=1",
        "port 1 --role nobody",
        "port 1 --write",
    ],
)
def test_bad_input_changes_nothing(project, arguments):
    done = person(project, "open", *arguments.split())
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert not (project / settings.PERSONAL).exists()


lists = st.lists(st.text('a"/,]*\\', max_size=4), max_size=2)
keys = st.sampled_from(["a", "*", 'b":'])


@given(
    st.dictionaries(keys, st.dictionaries(keys, lists)), st.sampled_from([None, 2]), st.booleans(), keys, keys
)
def test_appending_changes_only_the_one_list(value, indent, commented, outer, inner):
    text = json.dumps(value, indent=indent)
    text = text.replace("\n", ' // a, "b" ]\n') if commented else text

    changed = jsonedit.append(text, (outer, inner), "new")

    value.setdefault(outer, {}).setdefault(inner, []).append("new")
    assert jsonfile.parse("file", changed).value == value
    assert changed.count(' // a, "b" ]') == text.count(' // a, "b" ]')


def test_a_sync_closes_the_caches_that_0_1_0_opened_and_keeps_the_owners(tmp_path):
    project = project_from_0_1_0(tmp_path)
    path = project / settings.SHARED
    path.write_text(path.read_text().replace('"~/.cache",', '"~/.cache",\n      "~/ours",'))
    git(project, "commit", "-qm", "Open a folder", settings.SHARED)
    assert "~/.cache" in settings.load(str(project)).sandbox.writable

    assert sync(project)[1]["status"] == "updated"

    assert settings.load(str(project)).sandbox.writable == ("~/ours",)
