"""What a person changed in one of the crew's agent files."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import examples
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import split_lines
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.nodes import Document, same
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.documents import as_map
from ocrew_sync.merging.ordering import moved_keys
from ocrew_sync.permissions.neighbours import Neighbours
from ocrew_sync.permissions.rules import flatten
from ocrew_sync.promotion.edit import Addition, Edit
from ocrew_sync.promotion.project import rule_entry


def agent_edits(agent: str, place: str, base: str, mine: str) -> Iterator[Edit]:
    old, own = parse_file(place, base), parse_file(place, mine)
    if old is None or own is None:
        raise OcrewError("the file must start with a --- line, or OpenCode ignores its rules", place, 1)
    blank = Edit((agent,), place, 1, "")
    yield from _setting_edits(blank, old, own)
    yield from _rule_edits(blank, old, own)
    yield from _prompt_edits(blank, base, mine)


def _setting_edits(blank: Edit, old: Document, own: Document) -> Iterator[Edit]:
    before, after = as_map(old), as_map(own)
    for key in before | after:
        if key != "permission" and not same(before.get(key), after.get(key)):
            summary = f"{key}: {yaml_text(before.get(key))} → {yaml_text(after.get(key))}"
            yield blank._replace(line=own.line_of(key), summary=summary)


def _rule_edits(blank: Edit, old: Document, own: Document) -> Iterator[Edit]:
    old_rules = Neighbours(flatten(as_map(old).get("permission")))
    own_rules = Neighbours(flatten(as_map(own).get("permission")))
    was = {_label(rule): rule for rule in old_rules.rules}
    now = {_label(rule): rule for rule in own_rules.rules}
    lines = _rule_lines(own)

    def edit(rule: Rule, summary: str, lifted: str | None) -> Edit:
        """`lifted` is the action of the house rule that would make this edit, if one would."""
        additions: tuple[Addition, ...] = ()
        if lifted and rule.tool != "*":
            additions = (Addition("house_rules", rule_entry(rule._replace(action=lifted))),)
        line = lines.get((rule.tool, rule.pattern)) or own.line_of("permission", rule.tool)
        return blank._replace(line=line, summary=f"{_label(rule)} {summary}", additions=additions)

    for label, rule in was.items():
        if label not in now:
            previous, current = _action(old_rules, rule), _action(own_rules, rule)
            yield edit(rule, f"removed ({previous} → {current})", current if current != previous else None)
    moved = moved_keys(was, now)
    for label, rule in now.items():
        if was.get(label) != rule:
            previous = _action(old_rules, rule)
            summary = rule.action if rule.action == previous else f"{previous} → {rule.action}"
            yield edit(rule, summary, rule.action)
        elif label in moved:
            previous, current = _action(old_rules, rule), _action(own_rules, rule)
            if previous != current:
                yield edit(rule, f"moved ({previous} → {current})", None)


def _label(rule: Rule) -> str:
    return f"{rule.tool} `{rule.pattern}`"


def _action(rules: Neighbours, like: Rule) -> str:
    """What the rules say to a call that `like` matches."""
    decisive = rules.decide(examples(like.tool)[0], examples(like.pattern)[0])
    return decisive.action if decisive else "allow"


def _rule_lines(header: Document) -> dict[tuple[str, str], int]:
    """In one pass, since `line_of` would search the header again for each rule."""
    permission = header.find(["permission"])
    lines = {}
    line, counted_to = header.first_line, 0
    for tool in permission.node.entries if permission else ():
        for pattern in tool.node.entries:
            line += header.text.count("\n", counted_to, pattern.start)
            counted_to = pattern.start
            lines[tool.key, pattern.key] = line
    return lines


def _prompt_edits(blank: Edit, base: str, mine: str) -> Iterator[Edit]:
    old, own = split_lines(prompt_of(base)), split_lines(prompt_of(mine))
    first_line = len(split_lines(mine)) - len(own) + 1
    for kind, _, _, start, end in SequenceMatcher(None, old, own, autojunk=False).get_opcodes():
        edit, text = blank._replace(line=first_line + start), "".join(own[start:end]).strip()
        if kind == "insert" and text:
            addition = Addition("house_prompts", {"text": text})
            yield edit._replace(summary=f"prompt gains: {text.splitlines()[0]}", additions=(addition,))
        elif kind in ("replace", "delete"):
            yield edit._replace(summary="prompt reworded" if text else "prompt shortened")


def prompt_of(agent_file: str) -> str:
    parts = split_frontmatter(agent_file)
    return parts.body if parts else agent_file
