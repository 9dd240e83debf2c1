"""The evaluator against real OpenCode 1 and 2."""

import json
import random
import re
from operator import itemgetter

import pytest
import yaml

from ocrew_guard.rules.rulebook import FIELDS
from ocrew_guard.rules.shell import split
from ocrew_sync.permissions import sources
from ocrew_sync.permissions.calls import judge
from ocrew_sync.permissions.defaults import INTERNAL_AGENTS
from ocrew_sync.permissions.layers import load
from ocrew_sync.permissions.sources import read_sources
from tests.check.repos import agent, put, repo
from tests.support.model import Model, call, delegate, read, shell, write
from tests.support.opencode import OpenCode, provider_config

ACTIONS = ("allow", "allow", "ask", "deny")
PATHS = (
    "a.md",
    "src/a.py",
    "src/lib/b.py",
    "docs/a.md",
    ".env",
    ".env.example",
    "7",
    "docs/../src/a.py",
    "../out/a",
)
COMMANDS = ("ls", "ls -a", "echo a", "echo  b", "git status", "git -C . status", "A=1 ls", "true", "cat a.md")
SHAPES = (
    *("{}", "{}", "{} && {}", "{}; {}", "{} | {}", "{} > log", "{} && {} > log", "({}) > log", "echo $({})"),
    *("cd src && {}", "cd ../out && {}", "cat ../out/a; {}", "cd src > log", "if {}; then {}; fi"),
)
PATTERNS = {
    "bash": (
        "*",
        "ls *",
        "ls*",
        "ls",
        "echo *",
        "echo ?",
        "git *",
        "git status*",
        "*>*",
        "* -a",
        "cat *",
        "1",
    ),
    "edit": ("*", "*.md", "src/*", "**/*.py", "src/**/*.py", "./a.md", "docs", "?.md", "7", "*/out/*", "~/x"),
    "read": ("*", "*.env", "*.env.*", "src/*", "*.{md,py}", "../*", "7"),
    "task": ("*", "helper", "h*", "general"),
    "external_directory": ("*", "*/out/*"),
}
OTHER_KEYS = {"write": "edit", "shell": "bash", "Edit": "edit", "*": "read", "e*": "edit", "*sh*": "bash"}
SKILL = ".agents/skills/notes/SKILL.md"
NAMES = ("a0", "a1", "a2", "a3", "build", "plan")
REFUSED = re.compile(
    r"specified a rule|unavailable tool|Permission denied|No tool named|Blocked by|outside the Plan dir",
    re.IGNORECASE,
)


def random_permission(rng):
    if rng.random() < 0.05:
        return rng.choice(ACTIONS)
    permission = {}
    for key in rng.sample([*PATTERNS, *PATTERNS, *OTHER_KEYS], rng.randint(1, 5)):
        pool = PATTERNS[OTHER_KEYS.get(key, key)]
        patterns = rng.sample(pool, rng.randint(1, min(5, len(pool))))
        lone = rng.random() < 0.25
        permission[key] = (
            rng.choice(ACTIONS) if lone else {pattern: rng.choice(ACTIONS) for pattern in patterns}
        )
    return permission


def random_block(rng):
    block = {"permission": random_permission(rng)} if rng.random() < 0.85 else {}
    if rng.random() < 0.25:
        block["tools"] = {
            tool: rng.random() < 0.6 for tool in rng.sample(("write", "edit", "bash", "patch"), 2)
        }
    return block


def random_layer(rng, config, folder):
    """A config with agents, and Markdown agents of the same names."""
    files = {
        config: random_block(rng) | {"agent": {name: random_block(rng) for name in rng.sample(NAMES, 2)}}
    }
    for name in rng.sample(NAMES, 3) if folder else ():
        files[f"{folder}/{name}.md"] = agent(
            yaml.safe_dump(random_block(rng) | {"mode": "all"}, sort_keys=False)
        )
    return files


def random_calls(rng):
    """The tools take turns, because OpenCode 1 sees three calls of a hidden tool as a loop."""
    calls = [("task", "helper", delegate("helper", "#helper"))]
    for index, path in enumerate(rng.sample(PATHS, 8)):
        command = rng.choice(SHAPES).format(*rng.choices(COMMANDS, k=2))
        calls.append(("bash", command, shell(command)))
        calls.append(("edit", path, write(path)) if index % 2 else ("read", path, read(path)))
    return calls


def real_agents(opencode, project, first_agent=None):
    """Each agent's mode and rules."""
    if opencode.major == 1:
        listed = opencode.api(project, "GET", "/agent")
        name, rules = "name", "permission"
    else:
        opencode.prompt(project, agent=first_agent)  # the list is complete only once the project has started
        listed = opencode.api(project, "GET", "/api/agent")
        name, rules = "id", "permissions"
    parts = itemgetter(*FIELDS[opencode.major])
    return {
        one[name]: (one["mode"], list(map(parts, one[rules])))
        for one in listed
        if one[name] not in INTERNAL_AGENTS
    }


def our_agents(setup):
    return {name: (one.mode, [rule[:3] for rule in one.rules]) for name, one in setup.agents.items()}


def without_plans(agents):
    """OpenCode 1 adds a rule for its plans folder, spelt relative to each project, and one for each skill."""
    return {
        name: (
            mode,
            [rule for rule in rules if not re.match(r"\.\./.*/opencode/plans/|/.*/skills/", rule[1])],
        )
        for name, (mode, rules) in agents.items()
    }


def questions_by_call(session):
    questions = {}
    for one in session.asked:
        call_id = one["tool"]["callID"] if session.opencode.major == 1 else one["source"]["id"]
        questions.setdefault(call_id, []).extend(one.get("patterns") or one["resources"])
    return questions


def run_calls(opencode, project, name, calls):
    opencode.model.script("#helper", "Helped.")
    script = opencode.model.script("*", calls)
    session = opencode.session(project, name)
    session.answer = "once"
    session.prompt()
    return script, questions_by_call(session)


def disagreements(opencode, folder, seed):
    """Returns the actions seen, and every call on which OpenCode and the evaluator differ."""
    rng = random.Random(seed)
    files = {name: "text\n" for name in PATHS if "/../" not in name}
    files |= random_layer(rng, "opencode.json", ".opencode/agents")
    files |= random_layer(rng, rng.choice(("opencode.jsonc", ".opencode/opencode.json")), None)
    files["opencode.json"] |= provider_config(opencode.model)
    files["opencode.json"]["agent"] |= {"helper": {"mode": "subagent"}}
    if rng.random() < 0.3:
        files["opencode.json"]["policies"] = [
            {"action": "tool.use", "resource": "shell:echo *", "effect": "deny"}
        ]
    project = repo(folder / str(seed) / "project", files)
    setup = load(read_sources(project, personal=True), opencode.major)
    assert without_plans(real_agents(opencode, project)) == our_agents(setup)
    seen, wrong = [], []
    for name in (name for name in NAMES if name in setup.agents):
        calls = [*random_calls(rng), ("read", str(opencode.home / SKILL), read(str(opencode.home / SKILL)))]
        script, asked = run_calls(opencode, project, name, [one for _, _, one in calls])
        for (tool, text, _), call_id, result in zip(calls, script.call_ids, script.results, strict=True):
            real = "deny" if REFUSED.search(result) else "ask" if call_id in asked else "allow"
            verdict = judge(setup, setup.agents[name], tool, text)
            offered = {"bash": "shell", "task": "subagent"}.get(tool, tool) in script.tools
            seen.append(real)
            if (verdict.action, verdict.hidden) != (real, not offered):
                wrong.append((seed, name, tool, text, verdict, real, result[:200]))
    opencode.reset()
    return seen, wrong


@pytest.fixture
def as_opencode(monkeypatch):
    def see_its_home(opencode):
        monkeypatch.setenv("HOME", str(opencode.home))
        monkeypatch.delenv("TMPDIR", raising=False)

    return see_its_home


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.slow
def test_random_rules_and_calls_across_all_layers(major, tmp_path, as_opencode):
    with Model(major) as model, OpenCode(major, tmp_path / "home", model) as opencode:
        put(opencode.home, {SKILL: agent("name: notes\ndescription: Notes")})
        put(opencode.home / ".config/opencode", random_layer(random.Random(0), "opencode.json", "agents"))
        as_opencode(opencode)
        results = [disagreements(opencode, tmp_path, seed) for seed in range(2)]
    assert [one for _, wrong in results for one in wrong] == []
    assert {action for seen, _ in results for action in seen} == {"allow", "ask", "deny"}


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.slow
def test_variables_and_enclosing_folders_apply_in_the_same_order(major, tmp_path, as_opencode, monkeypatch):
    def marked(place):
        rules = {"permission": {"bash": {place: "ask"}}}
        return rules | {"agent": {"a": rules}}

    folders = (
        "home/.config/opencode",
        "home/.opencode",
        "extra",
        ".opencode",
        "top/.opencode",
        "top/sub/.opencode",
    )
    configs = [f"{folder}/opencode.json" for folder in (*folders, ".", "top", "top/sub")] + ["named.json"]
    put(tmp_path, {path: marked(path) for path in configs})
    put(tmp_path, {f"{one}/agents/a.md": agent(f"permission: {{bash: {{{one}: ask}}}}") for one in folders})
    project = repo(tmp_path / "top", {}) / "sub"
    if major == 1:  # OpenCode 2 has no variable that moves this folder
        put(tmp_path, {"managed/opencode.json": marked("managed")})
        monkeypatch.setattr(sources, "MANAGED_FOLDER", f"{tmp_path}/managed/")
    with Model(major) as model:
        variables = {
            "OPENCODE_TEST_MANAGED_CONFIG_DIR": str(tmp_path / "managed"),
            "OPENCODE_CONFIG": str(tmp_path / "named.json"),
            "OPENCODE_CONFIG_DIR": str(tmp_path / "extra"),
            "OPENCODE_CONFIG_CONTENT": json.dumps(marked("content") | provider_config(model)),
            "OPENCODE_PERMISSION": json.dumps({"bash": {"variable": "ask"}}),
        }
        with OpenCode(major, tmp_path / "home", model, variables) as opencode:
            as_opencode(opencode)
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            ours = our_agents(load(read_sources(project, personal=True), major))
            assert real_agents(opencode, project)["a"][1] == ours["a"][1]


SPLITS = (
    *(
        "ls  -a  ",
        'A=1 B="x y" ls',
        "A=$(pwd)",
        "export A=$(pwd)",
        "cd src && ls > f",
        "cd src > f",
        "cd $(pwd)",
    ),
    *(
        "ls 2>&1 | wc",
        "ls | wc > f",
        "ls > f && pwd > g",
        "ls; pwd > f",
        "> f",
        "> f ls",
        "A=1 > f",
        "! ls > f",
    ),
    *("{ ls; pwd; } 2>&1 > f", "for i in $(ls); do echo $i > g; done > f", "while false; do ls; done"),
    *(
        "if true; then ls; elif false; then id; else pwd; fi",
        "[ -f a ] && ls",
        "[[ -f a && -d $(pwd) ]] && ls",
    ),
    *(
        "(( 1 + 2 ))",
        "echo $((1+2)) `pwd`",
        'echo "a $(ls "b c") d"',
        "echo 'a $(ls); b' a\\;b",
        "ls # c; pwd",
    ),
    *("echo ${A:-$(ls)}", "diff <(ls) <(pwd)", "time ls |& wc", "ls \\\n -a\npwd", "ls && cat <<< hi"),
    *("cat <<EOF\nhi $(pwd)\nEOF", "cat <<'EOF' > f\n$(pwd)\nEOF\nls", "ls && cat <<EOF\nhi\nEOF"),
    *("cat <<EOF | wc\nhi\nEOF", "case a in a|b) ls;; *) pwd;; esac", "f() { ls; }; f", "A=(1 2) ; ls"),
    *("echo \"$(cat <<'EOF'\nit's (x\nEOF\n)\"", "export A=1 > f", "ls > $(pwd)/f", "pushd src; popd"),
)


def test_commands_are_split_at_the_same_places(opencode, tmp_path):
    config = provider_config(opencode.model) | {"permission": {"bash": "ask"}}
    project = repo(tmp_path / "project", {"opencode.json": config, "src/a": ""})
    script, asked = run_calls(opencode, project, None, [call("shell", command=one) for one in SPLITS])
    real = {command: asked.get(call_id, []) for command, call_id in zip(SPLITS, script.call_ids, strict=True)}
    assert {
        command: [c.text for c in split(command, opencode.major) if c.checked] for command in SPLITS
    } == real


RULES = "permission:\n  edit: deny"
LIST = 'permissions:\n  - {action: edit, resource: "*", effect: deny}'
FILES = {
    "plain": agent(RULES),
    "bom-crlf": "\ufeff" + agent(RULES).replace("\n", "\r\n"),
    "anchors": agent("options:\n  base: &base\n    edit: deny\npermission:\n  <<: *base\n  bash: ask # why"),
    "flow": agent("permission: {edit: deny, 'bash': {\"ls *\": allow}}"),
    "colon": agent(f"description: Does this: and that\n{RULES}"),
    "latin-1": agent(f"description: caf\xe9\n{RULES}").encode("latin-1"),
    "utf-16": agent(RULES).encode("utf-16"),
    "spaced-fence": f"--- \n{RULES}\n--- \nPrompt.",
    "unclosed": f"---\n{RULES}\n",
    "blank-tab": agent("permission:\n\t\n  edit: deny"),
    "duplicate": agent(f"{RULES}\n  edit: deny\n"),
    "star": agent("permission:\n  *: deny"),
    "brackets": agent(f"description: [x] y\n{RULES}"),
    "late": "\n" + agent(RULES),
    "comment-first": "<!-- note -->\n" + agent(RULES),
    "no-header": "Just a prompt.\n",
    "empty": "",
    "empty-header": "---\n---\nPrompt.",
    "plural": agent("permissions:\n  edit: deny"),
    "list": agent(LIST),
    "both": agent(f"{LIST}\npermission:\n  bash: deny"),
    "beside-disabled": agent(f"disabled: false\n{RULES}"),
    "disabled": agent("disabled: true"),
    "disable": agent("disable: true"),
    "synonyms": agent("permission:\n  write: deny\n  shell: ask"),
    "renamed": agent(f"name: other\n{RULES}"),
    "bare-model": agent("description: d\nmodel: sonnet"),
    "bare-model-with-rules": agent(f"model: sonnet\n{RULES}"),
    "sub/folder": agent(f"mode: subagent\ncolor: accent\nsteps: 3\n{RULES}"),
}
FATAL_ON_1 = {
    "never": agent("permission:\n  edit: never"),
    "colour": agent(f"color: red\n{RULES}"),
    "bare-colour": agent(f"color: #ff0000\n{RULES}"),
    "tabs": agent("permission:\n\tedit: deny"),
    "tool-names": agent("tools: Read, Grep"),
    "no": agent("tools:\n  write: no"),
    "empty-description": agent(f"description:\n{RULES}"),
    "fetch-patterns": agent('permission:\n  webfetch:\n    "*": deny'),
}


def test_agent_files_load_fail_open_or_vanish_as_predicted(opencode, tmp_path, as_opencode):
    as_opencode(opencode)
    files = FILES | (FATAL_ON_1 if opencode.major == 2 else {})
    config = provider_config(opencode.model) | {
        "agents": {"native": {"mode": "subagent"}},
        "mode": {"old": {}},
    }
    project = repo(
        tmp_path / "project", {f".opencode/agents/{name}.md": text for name, text in files.items()}
    )
    put(project, {"opencode.json": config, ".opencode/modes/moded.md": agent(RULES)})
    setup = load(read_sources(project), opencode.major)
    assert setup.fatal is None
    assert without_plans(real_agents(opencode, project)) == our_agents(setup)


def test_files_that_stop_opencode_1(warm_opencodes, tmp_path):
    opencode = warm_opencodes(1)
    cases = [{".opencode/agents/a.md": text} for text in FATAL_ON_1.values()]
    cases += [
        {"opencode.json": text} for text in ('{"a" 1}', json.dumps({"permissions": []}), '{"share": 1}')
    ]
    for index, files in enumerate(cases):
        project = repo(tmp_path / str(index), files)
        assert load(read_sources(project), 1).fatal, files
        with pytest.raises(RuntimeError, match="Config"):
            opencode.api(project, "GET", "/agent")
    opencode.reset()


def test_opencode_1_loses_a_header_with_an_unquoted_colon_on_reload(warm_opencodes, tmp_path):
    opencode = warm_opencodes(1)
    project = repo(
        tmp_path / "project", {".opencode/agents/a.md": agent(f"description: Read: twice\n{RULES}")}
    )
    assert ("edit", "*", "deny") in real_agents(opencode, project)["a"][1]
    opencode.forget(project)
    assert ("edit", "*", "deny") not in real_agents(opencode, project)["a"][1]
    opencode.reset()
