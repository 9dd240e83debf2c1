"""Patterns that read like globs, regular expressions or whole command lines, but are none of these."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_guard.rules.wildcard import examples, matches
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.edits import Fix, set_value
from ocrew_sync.checks.project import OUTCOMES, Project, quoted
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.calls import judge
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.rules import as_block

BRACES = re.compile(r"\{([^{},]*),[^{}]*\}")
# `[id]` is a common folder name, so only a range or a class in an extension counts.
CLASS = re.compile(r"\[(\w)-\w\]|(?<=\.)\[(\w)\w+\]")
CHAIN = re.compile(r"\|\|?|&&|;")
EVERYDAY = (
    *("git add .", "git status", "git diff", "git log --format=%h", "git show HEAD", "git branch", "ls -la"),
    *("npm test", "npm run format", "npm install", "npm run build", "cargo clippy", "go vet ./..."),
    *("python3 -m pytest", "mkdir build", "rsync -a a b", "terraform plan", "cat README.md", "echo done"),
)


class Miss(NamedTuple):
    """`text` is what the pattern seems to match. `better` is a pattern to use instead or `also`."""

    text: str
    cause: str
    remedy: str
    better: str | None = None
    also: bool = False
    severity: str | None = None


def check_patterns(project: Project) -> Iterator[Finding]:
    for setup, one, agent in project.blocks():
        for rule in one.rules(setup.line):
            tool = tool_on(1, rule.tool) if setup.line == 2 else rule.tool
            if tool in ("read", "edit"):
                miss = _path_miss(setup, rule.pattern)
            elif tool == "bash":
                miss = _command_miss(rule)
                yield from _too_wide(setup, agent, rule)
            else:
                continue
            if miss and (real := _action(setup, agent, tool, miss.text)) and _matters(rule.action, real):
                lines = " on OpenCode 1" if rule.pattern.startswith("/") else ""
                yield found(
                    "pattern-misses",
                    (rule.file, rule.line),
                    f"{quoted(rule)} misses `{miss.text}`, which {OUTCOMES[real]}{lines}: {miss.cause}.",
                    miss.remedy,
                    miss.severity,
                    _fix(one, rule, miss),
                )


def _action(setup: Setup, agent: Agent, tool: str, text: str) -> str | None:
    """By the tool's own rules, leaving out the question about outside folders."""
    try:
        verdict = judge(setup, agent, tool, text)
    except OcrewError:
        return None
    steps = [step for step in verdict.steps if step.tool == tool_on(setup.line, tool)]
    return None if verdict.hidden else verdict._replace(steps=steps).action


def _matters(intended: str, real: str) -> bool:
    return real != "allow" if intended == "allow" else ACTIONS.index(real) < ACTIONS.index(intended)


def _filled(pattern: str) -> str:
    return re.sub(r"\*+|\?", "x", pattern)


def _path_miss(setup: Setup, pattern: str) -> Miss | None:
    if pattern.startswith("./"):
        return Miss(_filled(pattern[2:]), "paths never start with `./`", "Remove the `./`.", pattern[2:])
    if BRACES.search(pattern) or CLASS.search(pattern):
        plain = CLASS.sub(lambda found: found[1] or found[2], BRACES.sub(r"\1", pattern))
        return Miss(_filled(plain), "only `*` and `?` are special", "Write one rule for each name.")
    if re.search(r"(^|/)\*\*/.", pattern):
        flat = re.sub(r"(^|/)\*\*/(?=.)", r"\1", pattern)
        text = flat.replace("*", "") if flat.endswith(".env*") else _filled(flat)
        if not matches(pattern, text):
            return Miss(text, "`**/` needs a folder in its place", f"Add `{flat}`.", flat, also=True)
    if pattern.startswith("/") and setup.line == 1:
        remedy = "Use a path from the project's root, or start the pattern with `*`."
        return Miss(_filled(pattern), "it matches paths from the repository's root", remedy)
    if pattern and not re.search(r"[*?]", pattern):
        folder = pattern.rstrip("/")
        if pattern.endswith("/") or os.path.isdir(setup.sources.top / folder):
            return Miss(f"{folder}/x", "a folder does not stand for its files", f"Write `{folder}/*`.")
    return None


def _command_miss(rule: Rule) -> Miss | None:
    pattern = rule.pattern
    if CHAIN.search(pattern) and not re.search(r"['\"\\(]", pattern):
        parts = [part.strip() for part in CHAIN.split(pattern)]
        text = CHAIN.sub(lambda found: f" {found[0]} ", _filled(re.sub(r"\*(?=\w)|(?<=\w)\*", "", pattern)))
        if all(parts):
            cause = "each command of a pipeline or chain is matched alone"
            return Miss(" ".join(text.split()), cause, "Write a rule for each command.")
    if BRACES.search(pattern):
        return Miss(_filled(BRACES.sub(r"\1", pattern)), "braces are plain text", "Write one rule for each.")
    if re.fullmatch(r"\w+:\*|git [\w-]+:\*", pattern):
        return Miss(f"{pattern[:-2]} x", "`:*` is another tool's syntax", f"Write `{pattern[:-2]} *`.")
    if pattern.startswith("^"):
        text = re.sub(r"\.\*|\$$", "", pattern[1:]).strip()
        return Miss(text, "patterns are no regular expressions", "Use `*` and `?` alone.")
    if rule.action != "allow" and re.fullmatch(r"cd( \*|\*)?", pattern):
        return Miss("cd x", "OpenCode checks no rule for `cd`", "Use `external_directory`.")
    if rule.action == "deny" and re.fullmatch(
        r"git (push|commit|reset|clean)|rm|sudo|curl|wget|ssh", pattern
    ):
        return Miss(f"{pattern} x", "the whole command must match", f"Write `{pattern} *`.", f"{pattern} *")
    return None


def _fix(one: Definition, rule: Rule, miss: Miss) -> Fix:
    """Widening an allow is left to a person."""
    tool = tool_on(1, rule.tool)
    block = as_block(as_block(one.value.get("permission")).get(tool))
    if miss.better is None or rule.action == "allow" or rule.pattern not in block or miss.better in block:
        return None
    mended = {}
    for pattern, action in block.items():
        if pattern != rule.pattern or miss.also:
            mended[pattern] = action
        if pattern == rule.pattern:
            mended[miss.better] = action
    return set_value(one, ["permission", tool], mended)


def _too_wide(setup: Setup, agent: Agent, rule: Rule) -> Iterator[Finding]:
    if rule.action != "deny" or not re.match(r"\*+\w", rule.pattern):
        return
    word = examples(rule.pattern)[0].strip()
    others = agent.with_rules([other for other in agent.rules if other != rule])
    for command in EVERYDAY:
        inside_word = matches(rule.pattern, command) and not re.search(rf"(?<!\w){re.escape(word)}", command)
        if inside_word and _action(setup, agent, "bash", command) == "deny" != _action(
            setup, others, "bash", command
        ):
            bare = rule.pattern.lstrip("*")
            message = f"{quoted(rule)} also matches inside a word, so `{command}` is denied."
            yield found(
                "pattern-too-wide", (rule.file, rule.line), message, f"Write `{bare}` and `* {bare}`."
            )
            return
