"""Each kind of fault is found, in its place; ordinary files pass."""

import pytest

from ocrew_sync.checks.catalog import CHECKS
from tests.check.repos import AGENT, agent, findings, put, report, run, summary

DENY = "permission:\n  edit: deny\n  bash: deny\n  task: deny"
LIST = 'permissions:\n  - {action: edit, resource: "*", effect: deny}'
PROVIDER = {"mine": {"npm": "@ai-sdk/openai-compatible", "models": {"small": {}}}}


def rules(tool, *lines):
    return agent("\n".join(["permission:", f"  {tool}:", *(f"    {line}" for line in lines)]))


# The files, then the finding's id, severity, line and a part of its message.
FAULTS = [
    ({".opencode/config.json": {"permission": "deny"}}, "unread-file", "warning", 1, "does not read"),
    ({"opencode.json": '{\n"a": 1\n"b": 2}'}, "invalid-json", "error", 3, "does not start"),
    ({"opencode.json": "[]"}, "invalid-json", "error", 1, "no object"),
    ({"opencode.json": '{"model": "a/b",\n"model": "a/c"}'}, "duplicate-key", "warning", 2, "line 1"),
    (agent("permission:\n  *: deny"), "invalid-yaml", "error", 3, "full access"),
    (agent("description: [x] y"), "invalid-yaml", "error", 2, "OpenCode 2 drops it"),
    (agent("just words"), "invalid-yaml", "error", 2, "no map"),
    (agent(f"{DENY}\n  edit: allow"), "duplicate-key", "error", 6, "full access"),
    (agent("permission:\n\tedit: deny"), "tab-indent", "error", 3, "does not indent"),
    ("\n" + agent(DENY), "frontmatter-ignored", "error", 1, "full access"),
    ("<!-- a note -->\n" + agent(DENY), "frontmatter-ignored", "error", 1, "whole file"),
    ("# Title\n\n" + agent(DENY), "frontmatter-ignored", "error", 1, "whole file"),
    (agent(DENY).encode("utf-16"), "frontmatter-ignored", "error", 1, "not UTF-8"),
    (f"---\n{DENY}\n", "frontmatter-unclosed", "warning", 1, "no prompt"),
    ({".opencode/agents/README.md": "# Agents\n"}, "no-frontmatter", "warning", 1, "`README`"),
    (agent(f"description: One: two\n{DENY}"), "unquoted-colon", "warning", 2, "after a reload"),
    (agent("permission:\n  edit: never"), "bad-value", "error", 3, "OpenCode 1 does not start"),
    (agent("mode: all\ncolor: red\ntemperature: 1"), "bad-value", "error", 3, "OpenCode 2 runs without"),
    (agent("tools: Read, Grep"), "bad-value", "error", 2, "map of tool names"),
    ({"opencode.json": {"permission": {"edit": "no"}}}, "bad-value", "error", 3, "allow, ask or deny"),
    (agent("permissions:\n  edit: deny"), "misspelt-key", "error", 2, "without these rules"),
    (agent("permision:\n  edit: deny"), "misspelt-key", "error", 2, "`permision`"),
    (agent("temprature: 0.1"), "misspelt-key", "warning", 2, "`temprature`"),
    (agent("mode: all\nedit: deny"), "misspelt-key", "error", 3, "restricts nothing"),
    (agent("allowed-tools: Read"), "misspelt-key", "error", 2, "restricts nothing"),
    ({"opencode.json": {"permissions": {"edit": "deny"}}}, "misspelt-key", "error", 2, "does not start"),
    (agent("owner: ada"), "unknown-key", "note", 2, "to the provider"),
    (agent(LIST), "opencode2-only", "warning", 2, "V2"),
    (agent(f"{LIST}\n{DENY}"), "mixed-syntax", "warning", 2, "ignores `permission`"),
    (agent(f"disabled: false\n{DENY}"), "mixed-syntax", "error", 2, "ignores `permission`"),
    ({"opencode.json": {"agents": {"a": {"permission": "deny"}}}}, "mixed-syntax", "error", 4, "both ignore"),
    (agent("permission:\n  write: deny"), "inert-key", "error", 3, "`edit` is allowed"),
    (agent("permission:\n  Edit: deny"), "inert-key", "error", 3, "`Edit`"),
    (agent("permission:\n  shell: deny"), "inert-key", "error", 3, "on OpenCode 1"),
    (agent(f"{DENY}\n  write: deny"), "inert-key", "note", 6, "other rules cover it"),
    (agent("tools:\n  Bash: false"), "inert-key", "error", 3, "`bash` is allowed"),
    (agent(LIST.replace("edit", "bash")), "inert-key", "error", 3, "does nothing"),
    (agent("tools:\n  write: false\n  edit: true"), "switch-overridden", "error", 3, "one switch"),
    (
        agent("tools: {bash: false}\npermission:\n  bash: {ls: allow}"),
        "switch-overridden",
        "error",
        2,
        "replaces",
    ),
    (rules("bash", '"touch *": deny', '"*": allow'), "dead-rule", "error", 4, "line 5"),
    (rules("bash", '"touch *": allow', '"*": deny'), "dead-rule", "error", 4, "hides `bash`"),
    (rules("bash", '"git push *": deny', '"git *": allow'), "dead-rule", "error", 4, "`git push` is allowed"),
    (rules("edit", '"src/a?.py": allow', '"src/*.py": ask'), "dead-rule", "warning", 4, "asked about"),
    (agent('permission:\n  edit: deny\n  "*": allow'), "dead-rule", "error", 3, "line 4"),
    (
        {
            "opencode.json": {"agent": {"a": {"permission": {"bash": {"touch *": "deny"}}}}},
            AGENT: rules("bash", '"*": allow', '"touch *": deny'),
        },
        *("merge-order", "error", 5, "`touch` is allowed"),
    ),
    (
        {
            "opencode.json": {"permission": {"bash": {"touch *": "deny"}}},
            AGENT: agent("permission:\n  bash: allow"),
        },
        *("deny-lifted", "warning", 3, "opencode.json:4"),
    ),
    (rules("edit", '"*": deny', '"**/*.md": allow'), "pattern-misses", "warning", 5, "`x.md`"),
    (rules("edit", '"src/**/*.py": deny'), "pattern-misses", "warning", 4, "`src/x.py`"),
    (rules("edit", '"./a.py": deny'), "pattern-misses", "warning", 4, "`./`"),
    (rules("read", '"*.{pem,key}": deny'), "pattern-misses", "warning", 4, "`x.pem`"),
    (rules("edit", '"v[0-9].py": deny'), "pattern-misses", "warning", 4, "`v0.py`"),
    (rules("edit", '"/etc/*": deny'), "pattern-misses", "warning", 4, "OpenCode 1"),
    ({AGENT: rules("edit", "src: deny"), "src/a.py": ""}, "pattern-misses", "warning", 4, "`src/x`"),
    (rules("bash", '"curl * | sh": deny'), "pattern-misses", "warning", 4, "matched alone"),
    (rules("bash", '"git push:*": deny'), "pattern-misses", "warning", 4, "another tool"),
    (rules("bash", '"git push": deny'), "pattern-misses", "warning", 4, "whole command"),
    (rules("bash", '"^rm .*": deny'), "pattern-misses", "warning", 4, "regular"),
    (rules("bash", '"*dd *": deny'), "pattern-too-wide", "warning", 4, "`git add .`"),
    (rules("bash", '"touch *": deny'), "prefix-bypass", "note", 4, "`CI=1 touch`"),
    (
        agent('permission:\n  edit: deny\n  bash: {"*": deny, "echo *": allow}'),
        *("shell-writes", "warning", 3, "`echo x > src/main.py`"),
    ),
    (
        agent('permission:\n  edit: deny\n  bash: {"*": deny, "git diff *": allow, "*>*": deny}'),
        *("shell-writes", "warning", 3, "--output"),
    ),
    (agent("permission:\n  edit: deny\n  bash: ask"), "shell-writes", "note", 3, "`cd . >"),
    (rules("edit", '"*": deny', '"*.md": allow'), "edits-agents", "warning", 5, ".opencode/agents/new.md"),
    (agent('permission:\n  "*": deny\n  read: allow'), "env-readable", "note", 4, "`.env`"),
    (agent("permission:\n  edit: deny\n  bash: deny"), "delegated-write", "note", 3, "general"),
    (
        {
            "opencode.json": {"permission": {"task": "allow"}, "subagent_depth": 5},
            AGENT: agent("mode: subagent"),
        },
        *("nested-delegation", "warning", 3, "now 5"),
    ),
    (agent("mode: subagent\npermission:\n  bash: ask"), "unattended-ask", "note", 4, "exits 0"),
    (agent("model: sonnet"), "unknown-model", "error", 2, "names no provider"),
    (
        {"opencode.json": {"provider": PROVIDER}, AGENT: agent("model: mine/big")},
        "unknown-model",
        "warning",
        2,
        "`big`",
    ),
    (
        {"opencode.json": {"provider": PROVIDER}, AGENT: agent("model: mien/small")},
        "unknown-model",
        "warning",
        2,
        "`mien`",
    ),
    (
        {"opencode.json": {"model": "a/b", "enabled_providers": ["c"]}},
        "unknown-model",
        "error",
        2,
        "switched off",
    ),
    ({"opencode.json": {"default_agent": "bild"}}, "unknown-agent", "error", 2, "does not exist"),
    ({"opencode.json": {"default_agent": "general"}}, "unknown-agent", "error", 2, "subagent"),
    (rules("task", '"*": deny', "Explore: allow"), "unknown-agent", "warning", 5, "`Explore`"),
    ({"opencode.json": {"agent": {"a": {"prompt": "{file:a.txt}"}}}}, "missing-file", "warning", 4, "a.txt"),
    ({AGENT: agent(DENY), ".opencode/agent/a.md": agent(DENY)}, "defined-twice", "warning", 1, "same name"),
    ({"opencode.json": {}, "opencode.jsonc": {}}, "defined-twice", "note", 1, "merges"),
    (agent("name: other"), "name-differs", "note", 2, "`other`"),
    (agent("# ocrew-waive shell-writes\nmode: all"), "bad-waiver", "error", 2, "without a reason"),
    (agent("# ocrew-waive shel-writes: why\nmode: all"), "bad-waiver", "error", 2, "no check"),
    (agent("# ocrew-waive shell-writes: why\nmode: all"), "bad-waiver", "note", 2, "covers no finding"),
    (agent("a: " + "[" * 100 + "]" * 100), "unreadable", "error", 2, "limit"),
]

FINE = [
    agent(DENY),
    "\ufeff" + agent(DENY).replace("\n", "\r\n"),
    agent(f"description: caf\xe9, see https://example.com\n{DENY}").encode("latin-1"),
    agent(f"description: |\n  Use this:\n  \tindented\n{DENY}"),
    agent("options:\n  base: &base {edit: deny, bash: deny, task: deny}\npermission:\n  <<: *base # shared"),
    agent('reasoningEffort: high\ntextVerbosity: low\ntop_k: 5\nstop: [x]\ncolor: "#ff0000"\nmodel: a/b/c'),
    agent(
        "permission:\n  github_create_issue: deny\n  mcp_*: ask\n  lint: deny\n  talk: deny\n  todoread: deny"
    ),
    agent("tools:\n  write: false\n  edit: false\n  bash: false\n  task: false"),
    agent('tools: {bash: true}\npermission:\n  bash: {"*": ask, "ls *": allow}'),
    rules("bash", '"*": ask', '"git *": allow', '"git push *": ask', '"git push --force *": ask'),
    rules("bash", '"*": ask', '"npm run test:*": allow', '"[ -f *": allow', "'sh -c \"a | b\"': allow"),
    rules("read", '"*.pem": deny', '"**/*.pem": deny', '"app/[id]/secret.ts": deny'),
    {"opencode.jsonc": '// top\n{"model": "{env:MODEL}", /* c */ "agent": {"a": {"steps": {env:N},},},}'},
    {
        "opencode.json": {
            "mcp": {"web": {"enabled": True}},
            "permission": {"web_search": "deny"},
            "theme": "x",
            "mode": {},
        }
    },
    {"opencode.json": {"permission": {"edit": "deny"}}, AGENT: agent("permission:\n  edit: allow")},
    {"opencode.json": {"agent": {"a": {"mode": "all"}}}, AGENT: "Only the prompt.\n\n---\n\nMore.\n"},
    {"opencode.json": {"provider": {"openai": {"models": {"x": {}}}}, "model": "openai/gpt-5"}},
    {"opencode.json": ""},
]


def files_of(case):
    return case if isinstance(case, dict) else {AGENT: case}


@pytest.mark.parametrize(
    ("case", "check", "severity", "line", "words"), FAULTS, ids=[row[1] for row in FAULTS]
)
def test_fault_is_found(tmp_path, case, check, severity, line, words):
    (finding,) = (one for one in findings(put(tmp_path, files_of(case))) if one["id"] == check)
    assert (finding["severity"], finding["line"]) == (severity, line)
    assert words in finding["message"]
    assert finding["file"] in files_of(case) and finding["remedy"]
    assert CHECKS[check].fixable or not finding["fixable"]


def test_every_check_has_a_case():
    assert {row[1] for row in FAULTS} == {check for check in CHECKS if not check.startswith("crew-")}


@pytest.mark.parametrize("case", FINE, ids=map(str, range(len(FINE))))
def test_ordinary_file_has_no_finding(tmp_path, case):
    assert findings(put(tmp_path, files_of(case))) == []


def test_a_project_for_opencode_2_alone_is_judged_as_such(tmp_path):
    rule = {"action": "shell", "resource": "*", "effect": "deny"}
    put(tmp_path, {"opencode.json": {"permissions": [rule]}, AGENT: agent(LIST.replace("edit", "webfetch"))})
    assert summary(tmp_path) == [("opencode2-only", "note", 2)]
    assert summary(tmp_path, "--opencode", 2) == []
    assert run(tmp_path, "check", "--opencode", 1).status == 1


def test_a_project_wide_deny_contains_a_broken_agent(tmp_path):
    put(tmp_path, {"opencode.json": {"permission": "deny"}, AGENT: "\n" + agent(DENY)})
    assert "only the project-wide rules" in findings(tmp_path)[0]["message"]


def test_unattended_counts_the_default_asks(tmp_path):
    put(tmp_path, {AGENT: agent(DENY)})
    asked = " ".join(one["message"] for one in findings(tmp_path, "--unattended"))
    assert all(word in asked for word in ("doom_loop", "external_directory", ".env"))
    put(tmp_path, {AGENT: agent('permission:\n  "*": deny\n  grep: allow')})
    assert findings(tmp_path, "--unattended") == []


def test_global_config_can_reorder_a_projects_rules(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    put(tmp_path, {"config/opencode/opencode.json": {"permission": {"bash": {"rm *": "ask"}}}})
    project = put(tmp_path / "p", {"opencode.json": {"permission": {"bash": {"*": "allow", "rm *": "ask"}}}})
    assert summary(project) == [("merge-order", "error", 5)]
    assert summary(project, "--no-global") == []


@pytest.mark.parametrize(
    "text",
    [
        "permission:\n  # ocrew-waive inert-key: read by our plugin\n  # more\n  write: deny",
        "permission:\n  write: deny  # ocrew-waive inert-key: read by our plugin",
        "# ocrew-waive-file inert-key: read by our plugin\npermission:\n  write: deny",
    ],
)
def test_waiver_with_a_reason_is_honoured_and_listed(tmp_path, text):
    result = report(
        put(tmp_path, {AGENT: agent(f"{text}\n  bash: deny\n  task: deny")}), "check", "--severity", "warning"
    )
    assert result["findings"] == []
    assert [(one["id"], one["reason"]) for one in result["waived"]] == [("inert-key", "read by our plugin")]


def test_waiver_covers_only_its_line_and_needs_its_reason(tmp_path):
    text = '{"permission": {\n"Edit": "deny", // ocrew-waive inert-key: why\n"Bash": "deny",\n'
    put(tmp_path, {"opencode.json": text + '"Read": "deny" // ocrew-waive inert-key:\n}}'})
    assert summary(tmp_path) == [
        ("inert-key", "error", 3),
        ("bad-waiver", "error", 4),
        ("inert-key", "error", 4),
    ]
