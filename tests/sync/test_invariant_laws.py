"""Whatever happened to a project, a sync that exits 0 leaves each deny in force or declined."""

import itertools
import json
import random
import shutil

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrew_sync.permissions.pattern_sets import PatternIndex, shared_text
from tests.check.test_differential import real_agents
from tests.support.fleet import house, rule, run, snapshot, sync
from tests.support.opencode import provider_config
from tests.sync import oracle

PATTERNS = ["a*", "a *", "ab*", "a b", "a b*", "*b", "b*", "*a*", "b", "a?", "ba *"]
CALLS = ["".join(letters) for size in range(1, 5) for letters in itertools.product("ab x", repeat=size)]
BACKEND, BASELINE = ".opencode/agents/backend.md", ".ocrew/baseline.json"
SHELL = """\
{%- macro shell(agent) %}
{%- set block = dict(RULES) %}
{%- for rule in house_rules if agent in rule.get('agents', [agent]) %}
{%- set _ = block.pop(rule.pattern, 0), block.update({rule.pattern: rule.action}) %}
{%- endfor %}
{{- block | to_json }}
{%- endmacro -%}
"""
AGENT = '---\nmode: subagent\npermission:\n  "*": deny\n  bash: {{ shell("backend") }}\n---\nBuild.\n'
CONFIG = '{"permission": {"*": "deny"}, "agent": {"build": {"permission": {"bash": {{ shell("build") }}}}}}\n'


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def put_agent(path, header):
    put(path, f"---\n{yaml.safe_dump(header, sort_keys=False)}---\nBuild.\n")


class History:
    """A project inside a repository, its template, and the things that people do to them."""

    def __init__(self, folder, seed):
        self.rng = random.Random(seed)
        self.template, self.top = folder / "template", folder / "repo"
        self.project = self.top / "app"
        self.house, self.has_declined, self.has_outer_layer = [], False, False
        put(self.template / "copier.yml", "_subdirectory: files\nhouse_rules: {type: yaml, default: []}\n")
        put(
            self.template / "files/{{ _copier_conf.answers_file }}.jinja",
            "{{ _copier_answers | to_nice_yaml }}",
        )
        self.release()
        assert run("new", folder / "made", "--template", self.template)[0] == 0
        shutil.copytree(folder / "made", self.project, ignore=shutil.ignore_patterns(".git"))
        (folder / "made/.git").rename(self.top / ".git")
        self.past = [snapshot(self.project)]

    def block(self, actions=("allow", "allow", "ask", "deny")):
        patterns = self.rng.sample([*PATTERNS, "*"], self.rng.randint(1, 3))
        return {pattern: self.rng.choice(actions) for pattern in patterns}

    def release(self):
        patterns = self.rng.sample(PATTERNS, 4)
        self.rules = {"*": "allow"} | {p: self.rng.choice(("allow", "deny", "deny")) for p in patterns}
        macro = SHELL.replace("RULES", json.dumps(list(self.rules.items())))
        put(self.template / f"files/{BACKEND}.jinja", macro + AGENT)
        put(self.template / "files/opencode.json.jinja", macro + CONFIG)

    def change_the_house(self):
        patterns = self.rng.sample(PATTERNS, self.rng.randint(0, 2))
        names = [{}, {}, {"agents": ["backend"]}]
        self.house = [rule(pattern, **self.rng.choice(names)) for pattern in patterns]

    def edit_by_hand(self):
        header = oracle.read_header(self.project / BACKEND)
        shell = header["permission"].get("bash", {})
        rules = list(shell.items()) if isinstance(shell, dict) else [("*", shell)]
        if len(rules) > 1 and self.rng.random() < 0.3:
            rules.pop(self.rng.randrange(len(rules)))
        else:
            for pattern, action in self.block().items():
                rules = [old for old in rules if old[0] != pattern]
                rules.insert(
                    self.rng.choice([len(rules), self.rng.randint(0, len(rules))]), (pattern, action)
                )
        header["permission"]["bash"] = dict(rules)
        put_agent(self.project / BACKEND, header)

    def write_an_agent(self):
        items = [{"action": "shell", "resource": p, "effect": action} for p, action in self.block().items()]
        keys = [{"permission": {key: self.block()}} for key in ("bash", "bash", "shell")]
        header = self.rng.choice([*keys, {"permission": {"*": "allow"}}, {"permissions": items}])
        put_agent(self.project / f".opencode/agents/{self.rng.choice(['ours', 'build'])}.md", header)

    def add_a_config(self):
        name = self.rng.choice(["backend", "build", "helper"])
        config = {"agent": {name: {"permission": {"bash": self.block()}}}}
        if self.rng.random() < 0.3:
            config["permission"] = {"bash": self.block()}
        put(self.project / self.rng.choice(["opencode.jsonc", ".opencode/opencode.json"]), json.dumps(config))

    def add_an_outer_layer(self):
        self.has_outer_layer = True
        put_agent(self.top / BACKEND, {"permission": {"bash": self.block()}})

    def merge_or_revert(self):
        """Some files come from an earlier state, as after a merge that took one side for them."""
        earlier = self.rng.choice(self.past)
        for path in self.rng.sample(sorted(earlier), 2):
            (self.project / path).write_bytes(earlier[path])

    def update_without_ocrew(self):
        """As stock Copier does, this changes the files and the answers, and not the baseline."""
        baseline = (self.project / BASELINE).read_bytes()
        self.release()
        sync(self.project, house(*self.house))
        (self.project / BASELINE).write_bytes(baseline)

    def step(self):
        """Let something happen, then sync. Returns the report if the sync exits 0."""
        events = [self.release, self.change_the_house, self.edit_by_hand] * 2
        events += [self.write_an_agent, self.add_a_config, self.merge_or_revert, self.update_without_ocrew]
        for event in self.rng.sample([*events, self.add_an_outer_layer], 2):
            event()
        status, report = sync(self.project, house(*self.house), "--check")
        if status == 0:
            return report
        status, report = sync(self.project, house(*self.house))
        assert report["error"] is None
        if status and (side := self.rng.choice(["mine", "template", "template", None])):
            self.has_declined |= side == "mine"
            status, report = sync(self.project, "--resolve", side)
            assert status == 0 or (side == "template" and self.has_outer_layer), report["conflicts"]
        self.past.append(snapshot(self.project))
        if status:
            return None
        again = run("sync", self.project, "--check", "--diff")
        assert again[0] == 0, again[1]
        return report

    def assert_denies_hold(self, report, major, agents):
        declined = report["proof"]["declined"]
        assert self.has_declined or not declined
        for name, rules in agents.items():
            meant = dict(self.rules) if name in ("backend", "build") else {}
            for one in self.house:
                if name in one.get("agents", [name]):
                    meant.pop(one["pattern"], None)
                    meant[one["pattern"]] = "deny"
            promised = oracle.listed({"bash": meant})
            for call in CALLS:
                _, pattern, action = oracle.winner(promised, "bash", call)
                if action == "deny" and oracle.verdict(rules, major, "bash", call) != "deny":
                    opened = [
                        d["open_pattern"] for d in declined if (d["agent"], d["pattern"]) == (name, pattern)
                    ]
                    assert any(oracle.fits(one, call) for one in opened), (major, name, pattern, call, rules)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_each_deny_holds_or_was_declined_after_any_history(tmp_path, seed):
    history = History(tmp_path, seed)
    reports = 0
    for _ in range(8):
        if report := history.step():
            reports += 1
            for major in (1, 2):
                history.assert_denies_hold(
                    report, major, oracle.resolve([history.top, history.project], major)
                )
    assert reports or history.has_outer_layer


@pytest.mark.slow
def test_real_opencode_agrees_with_the_oracle_and_the_proof(opencode, tmp_path):
    sampled = 0
    for seed in range(100, 104):
        history = History(tmp_path / str(seed), seed)
        put(history.top / "opencode.json", json.dumps(provider_config(opencode.model)))
        report = [history.step() for _ in range(5)][-1]
        real = {name: rules for name, (_, rules) in real_agents(opencode, history.project).items()}
        for name, rules in oracle.resolve([history.top, history.project], opencode.major).items():
            for call in CALLS:
                ours, theirs = (
                    oracle.verdict(one, opencode.major, "bash", call) for one in (rules, real[name])
                )
                assert ours == theirs, (seed, name, call)
        if report:
            sampled += 1
            history.assert_denies_hold(report, opencode.major, real)
    assert sampled


GLOBS = st.text("ab *?", min_size=1, max_size=4)


@settings(max_examples=400)
@given(GLOBS, GLOBS, st.lists(GLOBS, max_size=3))
def test_a_call_that_slips_past_the_later_rules_is_always_found(left, right, excluded):
    def slips(call):
        return (
            oracle.fits(left, call)
            and oracle.fits(right, call)
            and not any(oracle.fits(p, call) for p in excluded)
        )

    found = shared_text(left, right, excluded)
    assert slips(found) if found is not None else not any(map(slips, CALLS))
    assert found is None or PatternIndex([*excluded, right]).near(left)[-1] == len(excluded)
