"""How a project's agents differ from its template, and those differences as house rules."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_guard.rules.evaluation import Rule, decide, for_tool
from ocrew_guard.rules.wildcard import examples
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import split_lines
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.nodes import Document, same
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.merging.documents import as_map
from ocrew_sync.merging.values import moved_keys
from ocrew_sync.permissions.rules import flatten, witnesses
from ocrew_sync.planning.baseline import BASELINE_FILE, Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.places import Places
from ocrew_sync.planning.stored import read_stored
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.layout import agent_name
from ocrew_sync.rendering.answers import Given, answers_in
from ocrew_sync.rendering.files import Render

LISTS = ("house_rules", "house_prompts")


class Edit(NamedTuple):
    """A hand edit, in all agents that have it. `entry` is its house rule or prompt, if it can be one."""

    agents: tuple[str, ...]
    file: str
    line: int
    summary: str
    entry: dict[str, str] | None = None
    obstacle: str | None = None


class Promotion:
    def __init__(self, syncer: Syncer, root: Path) -> None:
        self.draft, self.folder_name = Draft(Folder(root)), root.resolve().name
        self.stored = read_stored(self.draft, root.resolve())
        self.syncer = syncer
        records = syncer.base_records(self.draft, self.stored, root.resolve())
        if records is None:
            raise OcrewError("there is nothing to compare with yet; run ocrew sync first", BASELINE_FILE)
        self.records = records

    def edits(self) -> list[Edit]:
        grouped: dict[tuple[str, str], Edit] = {}
        for path, record in self.records.items():
            for edit in self.edits_in(path, record) if record.text is not None else ():
                key = edit.summary, repr(edit.entry) if edit.agents else edit.file
                first = grouped.setdefault(key, edit)
                grouped[key] = first._replace(agents=tuple(dict.fromkeys(first.agents + edit.agents)))
        return sorted(grouped.values(), key=lambda edit: edit.entry is None)

    def edits_in(self, path: str, record: Record) -> Iterator[Edit]:
        place = Places(self.draft, self.records).find(path, record).place
        name, base, mine = agent_name(path), record.text or "", self.draft.text(place or path)
        if place is None or mine is None:
            yield Edit((name,) if name else (), path, 1, "deleted")
        elif mine != base and name is None:
            yield Edit((), place, 1, "edited")
        elif mine != base and name:
            old, own = parse_file(path, base), parse_file(place, mine)
            if old is None or own is None:
                raise OcrewError(
                    "the file must start with a --- line, or OpenCode ignores its rules", place, 1
                )
            rules = [flatten(as_map(document).get("permission")) for document in (old, own)]
            for line, summary, entry in (*_header_edits(old, own), *_prompt_edits(base, mine)):
                obstacle = self.obstacle(path, entry, *rules) if entry and "tool" in entry else None
                yield Edit((name,), place, line, summary, None if obstacle else entry, obstacle)

    def obstacle(self, path: str, entry: dict[str, str], old: list[Rule], own: list[Rule]) -> str | None:
        """A house rule has a fixed place, where it may mean something else than the hand edit does."""
        rules = [
            *(self.stored.document.value.get("house_rules") or ()),
            {"agents": [agent_name(path)], **entry},
        ]
        try:
            files = self.render({"house_rules": Given(rules)}, only=path).files
        except OcrewError as error:
            return error.cause.rpartition(": ")[2]
        document = parse_file(path, files[path].text) if path in files else None
        lifted, tool = Rule(entry["tool"], entry["pattern"], entry["action"]), examples(entry["tool"])[0]
        here, there = for_tool(own, tool), flatten(document and document.value["permission"])
        takes_effect = False
        for text in witnesses(lifted.pattern, here):
            by_hand, by_house = decide(here, tool, text), decide(there, tool, text)
            takes_effect |= by_house == lifted
            # Another hand edit that wins here is lifted after this one, and wins there too.
            if by_house == lifted and by_hand and by_hand.action != lifted.action and by_hand in old:
                return f"as a house rule it would also turn `{text}` from {by_hand.action} to {lifted.action}"
        return None if takes_effect else "the crew's protections outrank it as a house rule"

    def render(self, given: dict[str, Given], only: str | None = None) -> Render:
        template = self.syncer.template(self.stored.location, self.stored.ref)
        return template.render(
            given, self.stored.answers, self.folder_name, lambda path: only in (None, path)
        )

    def lift(self, edits: Iterable[Edit], house: Document, every_agent: bool) -> str:
        """The house file's text with the edits added, once the template has accepted it."""
        # A list in the file replaces a project's own, so a new list starts from this project's.
        value = {
            name: self.stored.document.value[name] for name in LISTS if self.stored.document.value.get(name)
        }
        value = as_map(house) | {name: items for name, items in value.items() if name not in as_map(house)}
        for edit in edits:
            entry: dict[str, Any] = ({} if every_agent else {"agents": list(edit.agents)}) | (
                edit.entry or {}
            )
            name = "house_prompts" if "text" in entry else "house_rules"
            if not isinstance(items := value.get(name) or [], list):
                raise house.error(f"{name} must be a list", name)
            value[name] = items if entry in items else [*items, entry]
        text = rewrite(house, value).text
        given = answers_in(parse_yaml(text, house.file), by_caller=True)
        self.render({name: answer for name, answer in given.items() if name[0] != "_"})
        return text


Found = tuple[int, str, dict[str, str] | None]


def _header_edits(old: Document, own: Document) -> Iterator[Found]:
    before, after = as_map(old), as_map(own)
    for key in before | after:
        if key != "permission" and not same(before.get(key), after.get(key)):
            yield own.line_of(key), f"{key}: {yaml_text(before.get(key))} → {yaml_text(after.get(key))}", None
    old_rules, own_rules = flatten(before.get("permission")), flatten(after.get("permission"))
    was, now = ({f"{rule.tool} `{rule.pattern}`": rule for rule in rules} for rules in (old_rules, own_rules))
    moved = moved_keys(was, now)
    for label, rule in ({label: rule for label, rule in was.items() if label not in now} | now).items():
        line = own.line_of("permission", rule.tool, rule.pattern)
        tool, text = examples(rule.tool)[0], examples(rule.pattern)[0]
        previous, current = (
            (decide(rules, tool, text) or rule._replace(action="allow")).action
            for rules in (old_rules, own_rules)
        )
        action = rule.action if label in now else current
        entry = {"tool": rule.tool, "pattern": rule.pattern, "action": action} if rule.tool != "*" else None
        if label not in now:
            yield line, f"{label} removed ({previous} → {current})", entry if previous != current else None
        elif was.get(label) != rule:
            yield line, f"{label} {previous} → {action}" if previous != action else f"{label} {action}", entry
        elif label in moved and previous != current:
            yield line, f"{label} moved ({previous} → {current})", None


def _prompt_edits(base: str, mine: str) -> Iterator[Found]:
    old, own = (
        split_lines(parts.body if (parts := split_frontmatter(text)) else text) for text in (base, mine)
    )
    first_line = len(split_lines(mine)) - len(own) + 1
    for kind, _, _, start, end in SequenceMatcher(None, old, own, autojunk=False).get_opcodes():
        text = "".join(own[start:end]).strip()
        if kind == "insert" and text:
            yield first_line + start, f"prompt gains: {text.splitlines()[0]}", {"text": text}
        elif kind in ("replace", "delete"):
            yield first_line + start, "prompt reworded" if text else "prompt shortened", None
