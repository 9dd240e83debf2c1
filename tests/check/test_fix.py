import pytest

from tests.check.repos import AGENT, agent, put, report, run

REST = "  bash: deny\n  task: deny"
GOOD = f"permission:\n  edit: deny\n{REST}"
REPAIRS = [
    (agent(GOOD.replace("permission", "permissions")), agent(GOOD)),
    (agent(GOOD.replace("permission", "Permission")), agent(GOOD)),
    (agent(GOOD.replace("edit", "write")), agent(GOOD)),
    (agent(GOOD.replace("edit", "'Edit'")), agent(GOOD.replace("edit", "'edit'"))),
    (
        agent(GOOD.replace("edit: deny", "edit: Deny # why")),
        agent(GOOD.replace("edit: deny", "edit: deny # why")),
    ),
    (agent(GOOD.replace("  ", "\t")), agent(GOOD)),
    (agent(f"{GOOD}\n  task: deny"), agent(GOOD)),
    ("\n\n" + agent(GOOD), agent(GOOD)),
    ("<!-- mine -->\n" + agent(GOOD), agent(GOOD, "<!-- mine -->\nPrompt.\n")),
    (agent("permission:\n  *: deny"), agent('permission:\n  "*": deny')),
    (agent(f'description: Say "a": b\n{GOOD}'), agent(f'description: "Say \\"a\\": b"\n{GOOD}')),
    (agent("description: [x] y"), agent('description: "[x] y"')),
    (agent("color: #ff0000"), agent('color: "#ff0000"')),
    (agent("tools:\n  webfetch: no"), agent("tools:\n  webfetch: false")),
    (agent(f"disabled: false\n{GOOD}"), agent(f"disable: false\n{GOOD}")),
    (
        agent("permission:\n  bash:\n    # careful\n    'rm *': ask\n    '*': allow # rest"),
        agent("permission:\n  bash:\n    '*': allow # rest\n    # careful\n    'rm *': ask"),
    ),
    (
        agent('permission:\n  read:\n    "**/*.pem": deny\n    "./a": deny'),
        agent('permission:\n  read:\n    "**/*.pem": deny\n    "*.pem": deny\n    "a": deny'),
    ),
    (
        "\n" + agent("permissions:\n  Grep: deny\n  *: allow"),
        agent('permission:\n  "*": allow\n  grep: deny'),
    ),
]
AMBIGUOUS = [
    agent('permissions:\n  - {action: edit, resource: "*", effect: deny}'),
    agent("permissions:\n  edit: deny\npermission:\n  bash: deny"),
    agent("permission:\n  edit: deny\n  edit: allow"),
    agent("permission:\n  edit: allow\n  write: deny"),
    agent("permission:\n  edit: never"),
    agent('permission:\n  bash:\n    "git push *": deny\n    "git *": allow'),
    agent('permission:\n  edit:\n    "*": deny\n    "**/*.md": allow'),
    agent("permission:\n  bash:\n\tls: deny"),
    agent("tools: Read, Grep"),
    agent("tools:\n  Write: false\n  Edit: true\n  Read: true"),
    agent("permissions:\n  edit: never"),
]


@pytest.mark.parametrize(
    "saved_as", [str.encode, lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode()]
)
@pytest.mark.parametrize(("before", "after"), REPAIRS, ids=map(str, range(len(REPAIRS))))
def test_repair_is_minimal_and_final(tmp_path, before, after, saved_as):
    put(tmp_path, {AGENT: saved_as(before)})
    assert run(tmp_path, "check", "--fix", *(["--widen"] if "*: allow" in before else [])).status == 0
    assert (tmp_path / AGENT).read_bytes() == saved_as(after)
    assert report(tmp_path, "check", "--fix")["fixed"] == []


@pytest.mark.parametrize("text", AMBIGUOUS, ids=map(str, range(len(AMBIGUOUS))))
def test_what_is_ambiguous_is_left_alone(tmp_path, text):
    assert run(put(tmp_path, {AGENT: text}), "check", "--fix").status == 1
    assert (tmp_path / AGENT).read_text() == text


def test_json_keeps_its_comments_and_the_effect_is_shown(tmp_path):
    text = '{\n  // ours\n  "permission": {\n    "bash": {"rm *": "deny", "*": "allow"}, /* end */\n  },\n}\n'
    put(tmp_path, {"opencode.jsonc": text})
    preview = run(tmp_path, "check", "--fix", "--dry-run")
    assert preview.status == 1 and (tmp_path / "opencode.jsonc").read_text() == text
    assert "build: bash `rm`: allow -> deny" in preview.out and '+    "bash": {"*"' in preview.out
    run(tmp_path, "check", "--fix")
    mended = text.replace('"rm *": "deny", "*": "allow"', '"*": "allow", "rm *": "deny"')
    assert (tmp_path / "opencode.jsonc").read_text() == mended


def test_effects_name_each_line(tmp_path):
    effects = report(put(tmp_path, {AGENT: REPAIRS[0][0]}), "check", "--fix")["effects"]
    assert {"subject": "a: edit", "before": "allow", "after": "deny", "lines": [1]} in effects
    assert {"subject": "a", "before": "not loaded", "after": "loaded", "lines": [2]} in effects


def test_nothing_outside_the_project_is_written(tmp_path):
    shared = put(tmp_path, {"shared.md": REPAIRS[0][0]}) / "shared.md"
    (tmp_path / "p" / AGENT).parent.mkdir(parents=True)
    (tmp_path / "p" / AGENT).symlink_to(shared)
    assert run(tmp_path / "p", "check", "--fix").status == 1
    assert shared.read_text() == REPAIRS[0][0]
