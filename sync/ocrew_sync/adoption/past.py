"""The owner's files as they were before the crew came, for a project that has no record of them."""

from contextlib import suppress
from pathlib import Path

from ocrew_sync.adoption.facts import fact
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, commit_id
from ocrew_sync.permissions.defaults import BUILT_IN_MODES, default_rules
from ocrew_sync.permissions.layers import load
from ocrew_sync.permissions.sources import read_sources
from ocrew_sync.project.discovery import ANSWERS_FILES, repository_top
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.tree import Tree, list_blobs
from ocrew_sync.writing.journal import last_changes


class Past:
    """Knows it from the adoption's own journal, or else from the commit before the crew's first."""

    def __init__(self, folder: Folder) -> None:
        self.journal: dict[str, bytes | None] = {}
        with suppress(OcrewError):
            changes = last_changes(folder)
            if any(change.path in ANSWERS_FILES and change.before is None for change in changes):
                self.journal = {change.path: change.before for change in changes}
        self.tree = _tree_before_crew(Path(folder.root))

    @property
    def is_known(self) -> bool:
        return bool(self.journal) or self.tree is not None

    def read(self, path: str) -> bytes | None:
        if path in self.journal or self.tree is None:
            return self.journal.get(path)
        return self.tree.read(path)


def _tree_before_crew(root: Path) -> Tree | None:
    top = repository_top(root)
    if top is None:
        return None
    only_the_id = ("--format=%H", "-s", "--no-show-signature", "--no-renames")
    arrival = ask_git(root, "log", "-1", *only_the_id, "--diff-filter=A", "--", ".ocrew/README.md")
    commit = commit_id(root, f"{arrival}^" if arrival else "HEAD")
    if commit is None:
        return None
    return Tree(top, list_blobs(top, commit), f"{root}/".removeprefix(f"{top}/"))


def inherited_facts(root: Path, places: list[tuple[str, ...]]) -> set[str]:
    """All that an adoption may have written out for the agents at these places of a file."""
    rules = list(load(read_sources(root, personal=True), 1).shared_rules)
    for name in ("", *BUILT_IN_MODES):
        rules += default_rules(1, name)
    facts = {
        fact(("instructions",), ["CLAUDE.md"]),
        fact(("enabled_providers",), ["omniroute"]),
        fact(("tools", "*"), False),
    }
    for place in places:
        facts.update(fact((*place, "tools", "*"), switch) for switch in (True, False))
        for rule in rules:
            pattern = rule.pattern.replace(f"{Path.home()}/", "~/", 1)
            facts.add(fact((*place, "permission", rule.tool, pattern), rule.action))
    return facts
