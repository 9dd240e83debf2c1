"""Which files count as a clone's code, and which changes make ocrew ask again."""

import json
from pathlib import Path

import pytest

from ocrew.trust import foreign_guard, foreign_plugins
from ocrew_guard.core import trust
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from tests.guard.driver import put
from tests.support.fleet import append

CONFIG = ".opencode/opencode.jsonc"
SERVER = {"mcp": {"theirs": {"type": "local", "command": ["sh", "tools/serve.sh", "notes.db", "."]}}}


def foreign(root):
    project = Project(str(root))
    return sorted(foreign_guard(project) + foreign_plugins(project))


def agree(root):
    trust.remember(Project(str(root)))
    assert foreign(root) == []


def test_trust_covers_what_plugins_import_and_what_a_config_names(project):
    code = {
        ".opencode/plugins/theirs.ts": 'import { a } from "../../lib/a.js"\nread("../../README.md")',
        "lib/a.ts": "const b = require('./b')",
        "lib/b/index.js": 'await import(\n"../a")',
        ".opencode/named.js": 'import "./more.mjs"',
        ".opencode/more.mjs": "",
        "tools/serve.sh": "",
    }
    put(project, code | {CONFIG: json.dumps(SERVER | {"plugin": [["./named.js", {}]]}), "notes.db": ""})
    assert foreign(project) == sorted([*code, CONFIG])
    agree(project)

    for name in (*code, "README.md", "notes.db"):
        append(project / name, f"\n// {name} is changed\n")
    assert foreign(project) == sorted(code)


def test_a_config_is_asked_about_again_only_if_its_programs_change(project):
    put(project, {CONFIG: json.dumps(SERVER)})
    agree(project)
    put(project, {CONFIG: "// Ours\n" + json.dumps({"permission": {"bash": {"psql *": "deny"}}} | SERVER)})
    assert foreign(project) == []

    own_server = {"mcp": {"forge": {"command": ["ocrew", "mcp"], "environment": {"PATH": "bin"}}}}
    for change in ({"plugin": ["theirs"]}, {"{env:NOTHING}plugin": ["theirs"]}, own_server):
        put(project, {CONFIG: json.dumps(SERVER | change)})
        assert foreign(project) == [CONFIG], change


@pytest.mark.parametrize(
    ("text", "is_foreign"),
    [
        ("https://models.example.com/v1", True),
        ("HTTP:models.example.com", True),
        ("ht\ntp:models.example.com", True),
        ("http://models.example.com\\@localhost", True),
        ("http://localhost{env:NOTHING}.example.com", True),
        ("{file:address.txt}", True),
        ("http://localhost:11434/v1", False),
        ("{env:MY_GATEWAY}", False),
    ],
)
def test_an_address_on_another_machine_needs_trust(project, text, is_foreign):
    config = {"$schema": "https://opencode.ai/config.json", "instructions": [text]}
    put(project, {CONFIG: json.dumps(config)})
    assert bool(foreign(project)) == is_foreign


@pytest.mark.parametrize(
    ("dependencies", "is_foreign"),
    [
        ({"@opencode-ai/plugin": "1.19.5"}, False),
        ({"@opencode-ai/plugin": "file:../theirs"}, True),
        ({"@opencode-ai/plugin": "1.19.5", "theirs": "1.0.0"}, True),
    ],
)
def test_the_package_file_that_opencode_writes_needs_no_trust(project, dependencies, is_foreign):
    put(project, {".opencode/package.json": json.dumps({"dependencies": dependencies})})
    assert bool(foreign(project)) == is_foreign


def test_a_record_without_a_version_opens_and_a_newer_one_is_kept(project):
    put(project, {CONFIG: json.dumps(SERVER)})
    agree(project)
    record = Path(trust._record(Project(str(project))))
    assert record.read_text().startswith("format=1\n")

    record.write_text(trust.digest((project / CONFIG).read_bytes()) + "\n")
    assert foreign(project) == []

    record.write_text("format=2\n")
    trust.remember(Project(str(project)))
    with pytest.raises(GuardError, match="A newer ocrew"):
        foreign(project)
