"""How the project's settings and a person's own are read and combined."""

import json

import pytest
import yaml

from ocrew_guard.core import settings
from ocrew_guard.core.errors import GuardError
from ocrew_guard.rules.wildcard import matches_path
from tests.guard.driver import Agent, Refused, configure, person, put

SHARED = {
    "protected": ["*opencode.json"],
    "secrets": {"files": ["*.env"], "except": ["*.env.example"], "env": ["*_TOKEN"], "home": ["~/.ssh"]},
    "roles": ["backend", "qa", "reviewer", "devops"],
    "committer": "devops",
    "reviewer": "reviewer",
    "read_only": ["reviewer"],
    "needs": {"qa": {"env": ["CI_TOKEN"]}},
    "test_command": "make test",
    "budget": "lean",
    "budgets": {"lean": {"subagents": 10, "fix_rounds": 1}},
}


def parse(personal="", **changes):
    shared = {key: value for key, value in {**SHARED, **changes}.items() if value is not None}
    return settings.parse(json.dumps(shared, indent=2), personal)


def test_personal_lists_add_and_objects_merge_at_every_depth():
    personal = {
        "protected": ["infra/*"],
        "secrets": {"files": ["*.tfvars"], "env": [], "except": ["demo.env"]},
        "read_only": ["research"],
        "needs": {"qa": {"files": [".env.test"]}},
        "budgets": {"lean": {"subagents": 12}},
    }
    merged = parse(json.dumps(personal))
    assert merged.protected == ("*opencode.json", "infra/*")
    assert merged.secrets == (("*.env", "*.tfvars"), ("*.env.example", "demo.env"), ("*_TOKEN",), ("~/.ssh",))
    assert merged.read_only == ("reviewer", "research")
    assert merged.needs_of("qa") == settings.Needs(env=("CI_TOKEN",), files=(".env.test",))
    assert merged.budgets["lean"] == settings.Limits(12, 1)


@pytest.mark.parametrize("text", ["", "// nothing yet\n", '{"protected": [], "secrets": {},}\r\n'])
def test_empty_personal_settings_change_nothing(text):
    assert parse(text) == parse()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{"sandbox": {\n"mod": "required"}}', '2: "sandbox.mod" is not a known key. Did you mean "mode"?'),
        ('{/* "a"\n*/\n"readonly": []}', '3: "readonly" is not a known key. Did you mean "read_only"?'),
        ('{"needs": {"qa": {\n"file": []}}}', '2: "needs.qa.file" is not a known key. Did you mean "files"?'),
        ('{"protected": null}', '1: "protected" must be a list'),
        ('{"secrets": []}', '1: "secrets" must be an object'),
        ('{"protected": ["a"],\n"protected": []}', '2: "protected" is already on line 1'),
        ('{\n"reviewer": " "}', '2: "reviewer" is blank'),
        ('{\n"budget": "huge"}', '2: "budget" is "huge", but "budgets" has only: lean'),
        ('{"budgets": {\n"huge": {"subagents": 9}}}', '2: "budgets.huge.fix_rounds" is missing'),
        ('{"test_timeout": true}', '1: "test_timeout" must be a whole number'),
        ('{\n"read_only": ["bakend"]}', '2: "read_only" names "bakend", which is not a role. Did you mean'),
        ('{"needs": {\n"QA": {}}}', '2: "needs.QA" names "QA", which is not a role. Did you mean "qa"?'),
        ('{"committer": "dev-ops"}', '1: "committer" names "dev-ops", which is not a role'),
        ('{"tiers": {"qa": "fats"}}', '1: "tiers.qa" must be one of: reasoning, standard, fast, review'),
        ('{"format": 2, "new": 1}', '1: "format" is newer'),
    ],
)
def test_a_mistake_names_file_line_and_cause(text, error):
    with pytest.raises(GuardError) as raised:
        parse(text)
    assert str(raised.value).startswith(f".ocrew/local/settings.json:{error}")


@pytest.mark.parametrize("key", ["protected", "secrets", "committer", "reviewer", "budget", "budgets"])
def test_a_personal_file_does_not_stand_in_for_a_missing_key(key):
    with pytest.raises(GuardError, match=f'^.ocrew/settings.json:1: "{key}" is missing'):
        parse(json.dumps(SHARED), **{key: None})


def test_a_name_that_may_be_a_persons_own_agent_is_allowed_and_warned_of_if_it_has_no_file(project):
    put(project, {".opencode/agents/backend-2.md": "---\nmode: subagent\n---\n"})
    configure(project, read_only=["review"], needs={"backend-2": {}, "build": {}, "*": {}})
    (warning,) = [line for line in person(project, "health").stdout.splitlines() if "settings:" in line]
    assert '"read_only" names "review", which is not a role' in warning


@pytest.mark.parametrize(
    ("command", "is_warned_of"),
    [("absent-runner -q", True), ("own-runner", False), ("cd a && make", False), ("A=1 ./gradlew", False)],
)
def test_a_test_runner_that_is_not_installed_is_warned_of(project, command, is_warned_of):
    put(project, {".venv/bin/own-runner": ""})
    (project / ".venv/bin/own-runner").chmod(0o755)
    configure(project, test_command=command)
    assert ("is not installed" in person(project, "health").stdout) == is_warned_of


def test_what_every_role_needs_is_added_to_each():
    merged = parse('{"needs": {"*": {"env": ["NPM_TOKEN"], "ports": [5432]}}}')
    assert merged.needs_of("qa") == settings.Needs(env=("NPM_TOKEN", "CI_TOKEN"), ports=(5432,))


def test_a_person_can_only_narrow_the_public_hosts():
    project = {"public_hosts": ["*.example.com"]}
    narrowed = parse('{"sandbox": {"public_hosts": ["docs.example.com"]}}', sandbox=project)
    assert narrowed.sandbox.public_hosts == ("docs.example.com",)
    with pytest.raises(GuardError, match="which the project does not allow"):
        parse('{"sandbox": {"public_hosts": ["*"]}}', sandbox=project)


@pytest.mark.parametrize(
    "pattern", ["café/", "café", "./café/*", "/café/**", "**/café/*", "café/**/a.tf", " cafe\u0301/* "]
)
def test_a_path_written_as_in_gitignore_protects_what_it_means(pattern):
    merged = parse(json.dumps({"protected": [pattern], "secrets": {"files": [pattern]}}))
    for patterns in (merged.protected, merged.secrets.files):
        assert matches_path("café/a.tf", patterns) and not matches_path("cafés/a.tf", patterns)


def test_a_personal_pattern_leaves_the_projects_protections_in_force(project):
    configure(project, protected=["infra/*"], secrets={"files": ["*.tfvars"]})
    backend = Agent(project, "backend")
    for path in ("infra/main.tf", "opencode.json", "a.tfvars", ".env"):
        with pytest.raises(Refused, match=r"is protected|holds secrets"):
            backend.edit(path, "x")


def test_a_name_that_only_ends_like_a_protected_one_can_be_edited(project):
    backend = Agent(project, "backend")
    for path in ("docs/user-agents.md", "examples/my-opencode.json", "docs/old_workflow_state.md"):
        backend.edit(path, "x")
        assert (project / path).read_text() == "x"
    for path in ("AGENTS.md", "src/agents.md", "src/opencode.jsonc"):
        with pytest.raises(Refused, match="is protected"):
            backend.edit(path, "x")


@pytest.mark.parametrize("path", ["shop/tests.py", "spec/user_spec.rb", "test.js", "pkg/a_test.go"])
def test_the_tester_may_edit_whatever_counts_as_a_test(pristine, path):
    _, header, _ = (pristine / ".opencode/agents/qa.md").read_text().split("---\n", 2)
    rules = yaml.safe_load(header)["permission"]["edit"]
    test_files = settings.load(str(pristine)).test_files
    assert matches_path(path, test_files)
    assert {rules.get(pattern) for pattern in test_files} == {"allow"}
