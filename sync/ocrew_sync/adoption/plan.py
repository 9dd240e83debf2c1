"""The first plan for an existing repository: nothing of the owner's is replaced."""

from functools import partial
from pathlib import Path
from typing import Any

from ocrew_sync.adoption.access import keep_access, setups
from ocrew_sync.adoption.denies import carry_denies
from ocrew_sync.adoption.detect import detect_answers
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git
from ocrew_sync.core.text import split_lines
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.merging.documents import as_map
from ocrew_sync.merging.result import Merged, Note
from ocrew_sync.merging.values import ValueMerge
from ocrew_sync.permissions.layers import Setup
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.planning.baseline import BASELINE_FILE
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.discovery import ANSWERS_FILE
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.layout import CONFIG_FILES

# These would change what the owner's agents, and OpenCode's own, run on or may do.
LEFT_TO_THE_OWNER = ("model", "agent")


def plan_adoption(syncer: Syncer, folder: Folder) -> Draft:
    root = Path(folder.root)
    if folder.read(ANSWERS_FILE) is not None:
        if folder.under(".ocrew/guard"):
            return syncer.plan(folder, root)
        raise OcrewError(
            "another Copier template keeps its answers here; rename the file, "
            "give its new name to `copier update -a`, and adopt again",
            ANSWERS_FILE,
        )
    before = setups(root, Draft(folder))
    found = detect_answers(root, syncer.first_template())
    return syncer.plan_first(folder, root, found, _join, partial(_fit_in, folder, before))


def _fit_in(folder: Folder, before: dict[int, Setup], draft: Draft) -> None:
    """Leave the owner's agents as they were `before`, and say what the crew changes for the repository."""
    root = Path(folder.root)
    config = draft.configs()[0]
    value = as_map(config)
    has_agents = any(source.own for source in before[1].sources.files)
    if has_agents and draft.original(config.file) is None:
        value = _without_owners_part(value)
    if draft.original("AGENTS.md") is None and folder.read("CLAUDE.md"):
        # OpenCode reads CLAUDE.md only while there is no AGENTS.md.
        value = {**value, "instructions": list(dict.fromkeys([*value.get("instructions", ()), "CLAUDE.md"]))}
    draft.write_value(config, value)
    if has_agents:
        keep_access(root, draft, before, config.file)
        carry_denies(
            draft, [rule for rule in before[1].shared_rules if Path(rule.file or "/").is_relative_to(root)]
        )
    if draft.read(".forgejo/workflows/crew.yml") and not folder.under(".forgejo/workflows"):
        for workflows in filter(folder.under, (".gitea/workflows", ".github/workflows")):
            cause = "Forgejo stops running these now that .forgejo/workflows exists; move them there"
            draft.notes.append(Note(workflows, cause))
    for ignored in (
        ask_git(root, "check-ignore", ".opencode/agents", config.file, BASELINE_FILE) or ""
    ).splitlines():
        draft.notes.append(Note(ignored, "git ignores this, so other clones and CI will not have it"))


def _join(path: str, mine: str, theirs: str) -> Merged | None:
    if path in CONFIG_FILES:
        return _join_config(parse_jsonc(mine, path), parse_jsonc(theirs, path))
    if path == "AGENTS.md":
        # The owner's file has its own title.
        addition = theirs.partition("\n\n")[2] if theirs.startswith("# ") else theirs
    elif path == ".gitignore":
        addition = _missing_lines(mine, theirs)
    else:
        return None
    if "\0" in mine:
        raise OcrewError("the file is not UTF-8 text", path, 1)
    gap = "" if not mine or not addition else "\n" if mine.endswith("\n") else "\n\n"
    return Merged(mine + gap + addition, theirs)


def _missing_lines(mine: str, theirs: str) -> str:
    known = {line.strip().strip("/") for line in mine.split("\n")}
    groups = (
        # An exception is repeated, because it must follow the pattern that it narrows.
        [
            line
            for line in split_lines(group.strip() + "\n")
            if line[0] in "#!" or line.strip().strip("/") not in known
        ]
        for group in theirs.split("\n\n")
    )
    return "\n".join("".join(lines) for lines in groups if any(line[0] not in "#!" for line in lines))


def _join_config(mine: Document, theirs: Document) -> Merged:
    merge = ValueMerge(prefer=None)
    own, crew = as_map(mine), _without_owners_part(theirs.value)
    if "enabled_providers" in own:
        # The guard would lift the owner's list along with its own lock, so the list only gains the crew's.
        crew["enabled_providers"] = list(crew.get("provider") or [theirs.value["model"].split("/")[0]])
        crew.pop("policies", None)
    elif isinstance(own.get("policies"), list) and "policies" in crew:
        own = {**own, "policies": crew.pop("policies") + own["policies"]}
    # On OpenCode 2 the guard's lock on a role would replace the owner's agent of that name.
    crew["agents"] = {
        name: lock for name, lock in crew.get("agents", {}).items() if name not in as_block(own.get("agent"))
    }
    if isinstance(own.get("tools"), dict) and "*" not in as_block(own.get("permission")):
        # These switches come before all of `permission`, and would be left behind the new deny.
        own = {**own, "tools": {"*": False} | own["tools"]}
    value, _ = merge.merge_maps({}, own, crew, ())
    notes = tuple(
        f"kept your {clash.subject}: {clash.mine} (the crew's is {clash.template})" for clash in merge.clashes
    )
    return Merged(rewrite(mine, value, new=theirs).text, theirs.text, notes=notes)


def _without_owners_part(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in LEFT_TO_THE_OWNER}
