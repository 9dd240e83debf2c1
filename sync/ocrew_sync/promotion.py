"""How a project's agents differ from its template, and those differences as house rules."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_sync.answers import answers_in
from ocrew_sync.baseline import BASELINE_FILE, Record
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.nodes import Document, same, value_at
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.draft import Draft
from ocrew_sync.errors import OcrewError
from ocrew_sync.folder import Folder
from ocrew_sync.layout import agent_name
from ocrew_sync.merging.documents import as_map
from ocrew_sync.merging.values import moved_keys
from ocrew_sync.permissions.rules import ACTIONS, Rule, decide, flatten, for_tool, witnesses
from ocrew_sync.permissions.wildcard import examples
from ocrew_sync.plan import Planner, Resolution
from ocrew_sync.stored import read_stored
from ocrew_sync.syncer import Syncer
from ocrew_sync.text import split_lines

LISTS = ("house_rules", "house_prompts")


class Edit(NamedTuple):
    """A hand edit, in all agents that have it. `entry` is its house rule or prompt, if it can be one."""

    agents: tuple[str, ...]
    file: str
    line: int
    summary: str
    entry: dict[str, str] | None = None


class Promotion:
    def __init__(self, syncer: Syncer, root: Path) -> None:
        self.draft, self.folder_name = Draft(Folder(root)), root.resolve().name
        self.stored = read_stored(self.draft, root.resolve())
        self.syncer = syncer
        records = syncer.base_records(self.draft, self.stored, self.folder_name)
        if records is None:
            raise OcrewError("there is nothing to compare with yet; run ocrew sync first", BASELINE_FILE)
        self.records = records
        self.own_rules: dict[str, list[Rule]] = {}

    def edits(self) -> list[Edit]:
        grouped: dict[tuple[str, str], Edit] = {}
        for path, record in self.records.items():
            for edit in self.edits_in(path, record) if record.text is not None else ():
                key = edit.summary, repr(edit.entry) if edit.agents else edit.file
                first = grouped.setdefault(key, edit)
                grouped[key] = first._replace(agents=tuple(dict.fromkeys(first.agents + edit.agents)))
        return sorted(grouped.values(), key=lambda edit: edit.entry is None)

    def edits_in(self, path: str, record: Record) -> Iterator[Edit]:
        place = Planner(self.draft, self.records, {}, Resolution()).place_of(path, record)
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
            self.own_rules[name] = flatten(as_map(own).get("permission"))
            for line, summary, entry in (*_header_edits(old, own), *_prompt_edits(base, mine)):
                yield Edit((name,), place, line, summary, entry)

    def lift(self, edits: Iterable[Edit], house: Document, every_agent: bool) -> str:
        """The house file's text with the edits added, once the template has shown that they work."""
        edits = [edit for edit in edits if edit.entry]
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
        template = self.syncer.template(self.stored.location, self.stored.ref)
        files = template.render(
            {n: a for n, a in given.items() if n[0] != "_"}, self.stored.answers, self.folder_name
        ).files
        rendered = {
            agent: flatten(value_at(document.value, ("permission",)))
            for path, file in files.items()
            if (agent := agent_name(path)) and (document := parse_file(path, file.text))
        }
        for edit in edits:
            self.refuse_other_meaning(edit, rendered)
        return text

    def refuse_other_meaning(self, edit: Edit, rendered: Mapping[str, list[Rule]]) -> None:
        """A house rule has a fixed place, which need not be where the hand edit stands."""
        if not edit.entry or "tool" not in edit.entry:
            return
        lifted = Rule(edit.entry["tool"], edit.entry.get("pattern", "*"), edit.entry["action"])
        tool = examples(lifted.tool)[0]
        for agent in edit.agents:
            here, there = for_tool(self.own_rules[agent], tool), for_tool(rendered[agent], tool)
            results = [
                (text, decide(here, tool, text), decide(there, tool, text))
                for text in witnesses(lifted.pattern, here)
            ]
            for text, own, house in results:
                if own and house == lifted and ACTIONS.index(lifted.action) < ACTIONS.index(own.action):
                    cause = f"as a house rule this would also allow {agent} `{text}`; narrow it"
                    raise OcrewError(cause, edit.file, edit.line)
            if not any(house and house.action == lifted.action for _, _, house in results):
                raise OcrewError("the crew's protections outrank this as a house rule", edit.file, edit.line)


Found = tuple[int, str, dict[str, str] | None]


def _header_edits(old: Document, own: Document) -> Iterator[Found]:
    before, after = as_map(old), as_map(own)
    for key in before | after:
        if key != "permission" and not same(before.get(key), after.get(key)):
            yield own.line_of(key), f"{key}: {yaml_text(before.get(key))} → {yaml_text(after.get(key))}", None
    old_rules, own_rules = flatten(before.get("permission")), flatten(after.get("permission"))
    was, now = ({f"{rule.tool} `{rule.pattern}`": rule for rule in rules} for rules in (old_rules, own_rules))
    moved = moved_keys(was, now)
    for label, rule in (was | now).items():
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
