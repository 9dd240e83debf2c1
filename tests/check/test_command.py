"""`ocrew check` as a command: paths, exit status, output, limits and its documents."""

import json
import re
import shlex

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_sync.checks.catalog import CHECKS
from ocrew_sync.checks.order import covers, shadowed
from ocrew_sync.core.workers import LEAST_FOR_WORKERS
from tests.check.repos import AGENT, agent, findings, put, report, run
from tests.support.projects import CHECKOUT, ocrew

FAULTY = agent("permission:\n  Edit: deny")
BOMB = "\n".join(["a0: &a0 [x, x]", *(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]" for n in range(1, 30))])


def test_exit_status_and_text(tmp_path):
    put(tmp_path, {f"bad/{AGENT}": FAULTY, "good/opencode.json": {}, f"noted/{AGENT}": agent("name: b")})
    result = ocrew("check", cwd=tmp_path)
    assert result.returncode == 1
    assert f"bad/{AGENT}:3: error [inert-key]" in result.stdout and "Remedy: Rename it" in result.stdout
    assert "1 error, 1 note in 3 files of 3 projects." in result.stdout
    assert max(map(len, result.stdout.split("\n"))) <= 80
    assert run(tmp_path, "check", "good", "noted").status == 0
    assert len(findings(tmp_path, "--severity", "error")) == 1


def test_finding_no_project_is_not_success(tmp_path):
    put(tmp_path, {"good/opencode.json": {}, "other/.opencode/bin/x": ""})
    for paths in (["other"], ["good", "other"], ["missing"]):
        result = run(tmp_path, "check", *paths)
        assert result.status == 2 and paths[-1] in result.err


@pytest.mark.parametrize("path", [AGENT, ".opencode", ".opencode/opencode.json", "src", "src/a.py"])
def test_any_path_inside_stands_for_the_project(tmp_path, path):
    put(tmp_path, {AGENT: FAULTY, ".opencode/opencode.json": {}, "src/a.py": ""})
    assert [one["file"] for one in findings(tmp_path, path)] == [AGENT]


def test_the_pre_commit_hook_runs_on_the_files_that_it_names(tmp_path):
    (hook,) = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    files = {AGENT: FAULTY, "sub/opencode.jsonc": {}, "README.md": ""}
    staged = [name for name in files if re.search(hook["files"], name)]
    assert staged == [AGENT, "sub/opencode.jsonc"]
    assert ocrew(*shlex.split(hook["entry"])[1:], *staged, cwd=put(tmp_path, files)).returncode == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (AGENT, agent(BOMB)),
        (AGENT, agent("a: " + "[" * 100_000)),
        (AGENT, agent("mode: all", "x" * 5_000_000)),
        ("opencode.json", '{"a":' * 100_000),
        ("opencode.json", json.dumps({"a": [0] * 60_000})),
    ],
    ids=["aliases", "deep-yaml", "large", "deep-json", "many-values"],
)
def test_input_past_a_limit_is_refused(tmp_path, name, text):
    put(tmp_path, {name: text})
    checked, explained = run(tmp_path, "check"), run(tmp_path, "explain", "build", "bash", "ls")
    assert (checked.status, explained.status) == (2, 2)
    assert all(name in text and re.search("limit|maximum", text) for text in (checked.out, explained.err))


def test_a_link_loop_ends_and_control_characters_are_shown_escaped(tmp_path):
    put(tmp_path, {AGENT: agent('model: "\\e[2Jx"')})
    (tmp_path / ".opencode/agents/loop").symlink_to(".")
    result = run(tmp_path, "check")
    assert "\\x1b[2Jx" in result.out and "1 error in 1 file" in result.out


def test_the_table_in_the_manual_is_the_catalog(tmp_path):
    rows = [
        f"| `{one['id']}` | {one['severity']} | {one['title']} | {'yes' if one['fixable'] else ''} |"
        for one in report(tmp_path, "check", "--list")["checks"]
    ]
    manual = (CHECKOUT / "docs/checks.md").read_text()
    assert len(rows) == len(CHECKS)
    assert "|---|---|---|---|\n" + "\n".join(rows) + "\n\n" in manual, "\n".join(rows)


RULES = st.builds(
    Rule, st.sampled_from(("bash", "*")), st.text("ab *?", max_size=4), st.sampled_from(ACTIONS)
)


@given(st.lists(RULES, max_size=6))
def test_the_quick_search_for_dead_rules_finds_what_the_plain_one_does(rules):
    plain = []
    for index, rule in enumerate(rules):
        wider = [other for other in rules[index + 1 :] if covers(other, rule)]
        plain += [(rule, wider[-1])] if wider and wider[-1].action != rule.action else []
    assert list(shadowed(rules)) == plain


WORDS = st.sampled_from(
    (
        *(
            "permission",
            "permissions",
            "tools",
            "agent",
            "agents",
            "mode",
            "model",
            "name",
            "provider",
            "models",
        ),
        *(
            "default_agent",
            "policies",
            "disabled",
            "edit",
            "Edit",
            "write",
            "bash",
            "task",
            "*",
            "",
            "a/b",
            "**/x",
        ),
        *("a | b", "'", "allow", "deny", "ask", "action", "resource", "effect", "enabled_providers", "mcp"),
    )
)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(-1, 2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
)


@settings(max_examples=60)
@given(config=st.dictionaries(WORDS, VALUES, max_size=5), header=st.dictionaries(WORDS, VALUES, max_size=5))
def test_values_of_any_shape_give_findings_and_no_crash(tmp_path_factory, config, header):
    folder = tmp_path_factory.getbasetemp() / "shapes"
    put(folder, {"opencode.json": config, AGENT: agent(yaml.safe_dump(header, sort_keys=False))})
    assert run(folder, "check", "--fix", "--unattended").status in (0, 1)
    assert run(folder, "explain", "--opencode", 2).status == 0


def test_a_fleet_that_workers_share_reports_what_its_halves_do_without_them(tmp_path):
    names = [f"app{number:02}" for number in range(LEAST_FOR_WORKERS + 2)]
    put(tmp_path, {f"{name}/{AGENT}": FAULTY for name in names[1:]} | {"app00/opencode.json": "{"})
    for command, lists in (("check", ["findings"]), ("explain --can push", ["projects", "errors"])):
        together = json.loads(ocrew(*command.split(), "--json", cwd=tmp_path).stdout)
        halves = [report(tmp_path, *command.split(), *half) for half in (names[:7], names[7:])]
        for name in lists:
            assert together[name] == halves[0][name] + halves[1][name] != []
