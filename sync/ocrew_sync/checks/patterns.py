"""Patterns that read like globs, regular expressions or whole command lines, but are none of these."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_guard.rules.wildcard import examples, matches
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.edits import Edit, Respell, edit_key
from ocrew_sync.checks.project import OUTCOMES, Block, Project, filled, place_of, quoted
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.calls import judge, rule_for
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.rules import as_block

BRACES = re.compile(r"\{([^{},]*),[^{}]*\}")
# `[id]` is a common folder name, so only a range or a class in an extension counts.
CLASS = re.compile(r"\[(\w)-\w\]|(?<=\.)\[(\w)\w+\]")
ANY_DEPTH = re.compile(r"(^|/)\*\*/(?=.)")
STAR_AT_A_WORD = re.compile(r"\*(?=\w)|(?<=\w)\*")
TAKES_ARGUMENTS = re.compile(r"git (push|commit|reset|clean)|rm|sudo|curl|wget|ssh")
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


def check_patterns(project: Project) -> Iterator[Finding]:
    names: set[str] = set()
    for block in project.blocks:
        names.update(project.sources.memo.call(_plain_names, block.definition, block.setup.major))
    root = project.sources.root
    all_folders = frozenset(name for name in names if os.path.isdir(os.path.join(root, name)))
    for block in project.blocks:
        folders = all_folders & project.sources.memo.call(_plain_names, block.definition, block.setup.major)
        key = _check_block, block.definition, block.agent, folders
        for finding in project.findings_once(block.setup, key, partial(_check_block, block, folders)):
            origin = _origin_of(finding, block) if project.guard else None
            if origin is None or (block.definition.name is None and not _meets_catch_all(origin, block)):
                yield finding
            elif origin.action != "allow":
                yield finding._replace(file=str(origin.file), line=origin.line or 1)


def _origin_of(finding: Finding, block: Block) -> Rule | None:
    """Adoption repeats project-wide rules in the agents' files, and their faults are not new for that."""
    for rule in block.setup.shared_rules:
        if rule.file and finding.message.startswith(quoted(rule)):
            return rule
    return None


def _meets_catch_all(rule: Rule, block: Block) -> bool:
    """What a project-wide allow misses is denied by the crew's catch-all, which no agent is left with."""
    return rule.action == "allow" and rule_for(block.setup, block.agent, rule.tool, "").tool == "*"


def _plain_names(definition: Definition, major: int) -> frozenset[str]:
    """The patterns for paths that have no wildcard, and so may name a folder."""
    names = set()
    for rule in definition.rules(major):
        if (
            rule.tool in ("read", "edit", "write", "patch")
            and "*" not in rule.pattern
            and "?" not in rule.pattern
        ):
            names.add(rule.pattern)
    return frozenset(names)


def _check_block(block: Block, folders: frozenset[str]) -> Iterator[Finding]:
    setup, definition, agent = block
    for rule in block.rules:
        tool = tool_on(1, rule.tool) if setup.major == 2 else rule.tool
        if tool in ("read", "edit"):
            miss = _path_miss(setup.major, rule.pattern, rule.pattern in folders)
        elif tool == "bash":
            miss = _command_miss(rule.pattern, rule.action)
            yield from _too_wide(setup, agent, rule)
        else:
            continue
        if miss is None:
            continue
        real = _action(setup, agent, tool, miss.text)
        if real and _matters(rule.action, real):
            only_on_1 = " on OpenCode 1" if rule.pattern.startswith("/") else ""
            message = f"{quoted(rule)} misses `{miss.text}`, which {OUTCOMES[real]}{only_on_1}: {miss.cause}."
            yield found(
                "pattern-misses", place_of(rule), message, miss.remedy, fix=_fix(definition, rule, miss)
            )


def _action(setup: Setup, agent: Agent, tool: str, text: str) -> str | None:
    """By the tool's own rules, leaving out the question about outside folders."""
    try:
        verdict = judge(setup, agent, tool, text)
    except OcrewError:
        return None
    steps = [step for step in verdict.steps if step.tool == tool_on(setup.major, tool)]
    return None if verdict.hidden else verdict._replace(steps=steps).action


def _matters(intended: str, real: str) -> bool:
    if intended == "allow":
        return real != "allow"
    return ACTIONS.index(real) < ACTIONS.index(intended)


@lru_cache(maxsize=8192)
def _path_miss(major: int, pattern: str, is_folder: bool) -> Miss | None:
    if pattern.startswith("./"):
        return Miss(filled(pattern[2:]), "paths never start with `./`", "Remove the `./`.", pattern[2:])
    if BRACES.search(pattern) or CLASS.search(pattern):
        plain = CLASS.sub(lambda found: found[1] or found[2], BRACES.sub(r"\1", pattern))
        return Miss(filled(plain), "only `*` and `?` are special", "Write one rule for each name.")
    if ANY_DEPTH.search(pattern):
        flat = ANY_DEPTH.sub(r"\1", pattern)
        text = flat.replace("*", "") if flat.endswith(".env*") else filled(flat)
        if not matches(pattern, text):
            return Miss(text, "`**/` needs a folder in its place", f"Add `{flat}`.", flat, also=True)
    if pattern.startswith("/") and major == 1:
        remedy = "Use a path from the project's root, or start the pattern with `*`."
        return Miss(filled(pattern), "it matches paths from the repository's root", remedy)
    if pattern and filled(pattern) == pattern and (is_folder or pattern.endswith("/")):
        folder = pattern.rstrip("/")
        return Miss(f"{folder}/x", "a folder does not stand for its files", f"Write `{folder}/*`.")
    return None


@lru_cache(maxsize=8192)
def _command_miss(pattern: str, action: str) -> Miss | None:
    is_chain = CHAIN.search(pattern) and not re.search(r"['\"\\(]", pattern)
    if is_chain and all(part.strip() for part in CHAIN.split(pattern)):
        text = CHAIN.sub(r" \g<0> ", filled(STAR_AT_A_WORD.sub("", pattern)))
        cause = "each command of a pipeline or chain is matched alone"
        return Miss(" ".join(text.split()), cause, "Write a rule for each command.")
    if BRACES.search(pattern):
        return Miss(filled(BRACES.sub(r"\1", pattern)), "braces are plain text", "Write one rule for each.")
    if re.fullmatch(r"\w+:\*|git [\w-]+:\*", pattern):
        command = pattern.removesuffix(":*")
        return Miss(f"{command} x", "`:*` is another tool's syntax", f"Write `{command} *`.")
    if pattern.startswith("^"):
        text = re.sub(r"\.\*|\$$", "", pattern[1:]).strip()
        return Miss(text, "patterns are no regular expressions", "Use `*` and `?` alone.")
    if action != "allow" and pattern in ("cd", "cd *", "cd*"):
        return Miss("cd x", "OpenCode checks no rule for `cd`", "Use `external_directory`.")
    if action == "deny" and TAKES_ARGUMENTS.fullmatch(pattern):
        return Miss(f"{pattern} x", "the whole command must match", f"Write `{pattern} *`.", f"{pattern} *")
    return None


def _fix(definition: Definition, rule: Rule, miss: Miss) -> Edit | None:
    """Widening an allow is left to a person."""
    tool = tool_on(1, rule.tool)
    patterns = as_block(as_block(definition.value.get("permission")).get(tool))
    if (
        miss.better is None
        or rule.action == "allow"
        or rule.pattern not in patterns
        or miss.better in patterns
    ):
        return None
    path = (*definition.path, "permission", tool)
    return edit_key(definition, Respell(path, rule.pattern, miss.better, miss.also))


def _too_wide(setup: Setup, agent: Agent, rule: Rule) -> Iterator[Finding]:
    if rule.action != "deny" or not re.match(r"\*+\w", rule.pattern):
        return
    at_start_of_word = rf"(?<!\w){re.escape(examples(rule.pattern)[0].strip())}"
    for command in EVERYDAY:
        if not matches(rule.pattern, command) or re.search(at_start_of_word, command):
            continue
        without_it = agent.with_rules([other for other in agent.rules if other != rule])
        if (
            _action(setup, agent, "bash", command) == "deny"
            and _action(setup, without_it, "bash", command) != "deny"
        ):
            bare = rule.pattern.lstrip("*")
            message = f"{quoted(rule)} also matches inside a word, so `{command}` is denied."
            yield found("pattern-too-wide", place_of(rule), message, f"Write `{bare}` and `* {bare}`.")
            return
