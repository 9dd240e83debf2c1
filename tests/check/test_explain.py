import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrew_guard.rules.shell import split
from ocrew_guard.rules.syntax import UnreadableCommand
from tests.check.repos import AGENT, agent, put, repo, report, run

HEADER = """
mode: all
permission:
  edit: {"*": deny, "docs/*": allow}
  bash:
    "*": ask
    "git *": allow
    "git push *": deny
    "echo *": allow
    "*>*": deny
  webfetch: deny
"""


@pytest.fixture
def project(tmp_path):
    return repo(tmp_path / "p", {AGENT: agent(HEADER), "opencode.json": {"permission": {"bash": "deny"}}})


def decision(answer):
    return answer["action"], answer["file"], answer["line"], answer["pattern"]


def test_the_deciding_rule_and_those_that_it_overrode(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    put(tmp_path, {"config/opencode/opencode.json": {"permission": {"*": "ask"}}})
    answer = report(tmp_path, "explain", "a", "bash", "git status && git push origin", "-C", "p")
    assert decision(answer) == ("deny", AGENT, 8, "git push *")
    assert [(step["input"], step["action"]) for step in answer["steps"]] == [
        ("git status", "allow"),
        ("git push origin", "deny"),
    ]
    files = [AGENT, AGENT, "opencode.json", str(tmp_path / "config/opencode/opencode.json"), None]
    assert [rule["file"] for rule in answer["overrode"]] == files
    assert report(project, "explain", "a", "grep", "x")["action"] == "ask"
    assert decision(report(project, "explain", "a", "grep", "x", "--no-global")) == ("allow", None, None, "*")


def test_where_the_lines_differ(project):
    answer = report(project, "explain", "a", "shell", "git status && echo x > f")
    assert answer["differs"] and [one["action"] for one in answer["opencode"].values()] == ["allow", "deny"]
    text = run(project, "explain", "a", "bash", "git status && echo x > f").out
    assert "differ" in text and "allow on OpenCode 1" in text and "deny on OpenCode 2" in text
    assert (
        report(project, "explain", "a", "bash", "git status && echo x > f", "--opencode", 2)["action"]
        == "deny"
    )


def test_paths_are_normalised_and_a_hidden_tool_is_named(project):
    assert report(project, "explain", "a", "write", project / "src/../docs/a.md")["action"] == "allow"
    assert report(project, "explain", "a", "edit", "docs/../src/a.py")["action"] == "deny"
    assert "tool hidden" in run(project, "explain", "a", "webfetch").out


def test_in_a_subfolder_only_opencode_1_counts_from_the_repository(project):
    put(project, {f"sub/{AGENT}": agent("description: Inner")})
    answer = report(project / "sub", "explain", "a", "edit", "docs/a.md")
    assert [one["steps"][0]["input"] for one in answer["opencode"].values()] == ["sub/docs/a.md", "docs/a.md"]


def test_a_skills_folder_is_open_without_asking(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    put(tmp_path, {".claude/skills/notes/SKILL.md": agent("name: notes")})
    paths = (tmp_path / ".claude/skills/notes/more/a.md", tmp_path / ".claude/skills/a.md")
    assert [report(project, "explain", "a", "read", path)["action"] for path in paths] == ["allow", "ask"]


def test_a_broken_agent_is_explained_as_opencode_runs_it(tmp_path):
    answer = report(repo(tmp_path, {AGENT: agent("permission:\n  *: deny")}), "explain", "a", "edit", "a.py")
    assert answer["action"] == "allow"
    assert "OpenCode 2 does not load" in answer["notes"][0] and "reads no rules" in answer["notes"][1]


def test_a_key_in_a_variable_is_never_printed(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2")
    monkeypatch.setenv("TOOL", "make")
    patterns = {"{env:TOOL} *": "ask", "{env:MY_TOKEN}": "deny", "*2": "allow"}
    put(tmp_path, {"opencode.json": {"permission": {"bash": patterns}}})
    assert report(tmp_path, "explain", "build", "bash", "make x")["action"] == "ask"
    assert "hunter2" not in run(tmp_path, "check").out + run(tmp_path, "explain", "--json").out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("biuld", "bash", "ls"), "Did you mean build?"),
        (("a", "Bash", "ls"), "Did you mean bash?"),
        (("a", "bash"), "needs an input"),
        (("a",), "name an agent and a tool"),
        (("a", "bash", 'echo "x'), 'missing "'),
        (("a", "bash", "$(" * 500), "levels of nesting"),
        (("a", "bash", "ls", "-C", "nowhere"), "no such folder"),
    ],
)
def test_a_wrong_call_exits_2(project, arguments, words):
    result = run(project, "explain", *arguments)
    assert result.status == 2 and words in result.err


def test_a_config_that_stops_opencode_is_named(project):
    result = run(put(project, {"opencode.json": '{\n"a" 1}'}), "explain", "a", "bash", "ls")
    assert result.status == 2 and "opencode.json:2" in result.err


def test_matrix_of_a_fleet(project, tmp_path):
    boss = agent('mode: primary\npermission:\n  "*": deny\n  task: {worker: allow}')
    worker = agent(
        'mode: subagent\npermission:\n  "*": deny\n  edit: {"lib/*": ask}\n  bash: {"npm *": allow}'
    )
    put(tmp_path / "q", {".opencode/agents/boss.md": boss, ".opencode/agents/worker.md": worker})
    put(tmp_path / "r", {"opencode.json": "{"})
    fleet = report(tmp_path, "explain", "--matrix")
    agents = fleet["projects"][1]["agents"]
    assert {ability: cell["level"] for ability, cell in agents["worker"].items()} == {
        **dict.fromkeys(("config", "commit", "push", "web", "secrets"), "indirect"),
        "source": "ask",
        "shell": "yes",
        "delegate": "no",
    }
    assert agents["boss"]["source"]["through"] == "worker"
    assert agents["boss"]["source"]["call"] == {"tool": "edit", "text": "lib/main.py"}
    result = run(tmp_path, "explain", "--can", "push")
    assert result.status == 1 and "r/opencode.json:1" in result.err
    assert ["p", "a", "indirect"] in [row.split()[:3] for row in result.out.split("\n")]


PIECES = (
    "ls",
    " ",
    "a",
    ";",
    "&&",
    "|",
    ">",
    "<<E",
    "E",
    "\n",
    "(",
    ")",
    "$(",
    "`",
    '"',
    "'",
    "\\",
    "{ ",
    "}",
    "#",
)
KEYWORDS = (
    "if ",
    "then ",
    "fi",
    "for ",
    "do ",
    "done",
    "case ",
    " in ",
    ";;",
    "esac",
    "[[ ",
    "]]",
    "! ",
    "A=",
)


@given(st.lists(st.sampled_from(PIECES + KEYWORDS), max_size=14).map("".join), st.sampled_from((1, 2)))
def test_any_text_is_split_into_its_own_parts_or_refused(source, major):
    try:
        commands = split(source, major)
    except UnreadableCommand as error:
        assert "cannot read the shell command" in str(error)
    else:
        assert all(command.text in source for command in commands)
