"""The message of a commit that sync makes."""

import textwrap
from collections.abc import Sequence

from ocrew_sync.planning.digest import digest_of, rule_lines
from ocrew_sync.planning.draft import Change
from ocrew_sync.planning.effects import effects_of, without_repeats
from ocrew_sync.planning.versions import Upgrade

SYNCED_BY = "Synced-by: ocrew"
MOST_RULE_LINES = 40
# The usual linters of Conventional Commits refuse a longer line.
MOST_COLUMNS = 100


def trailer(tree: str) -> str:
    """It names the commit's tree, so a commit that a person amended is no longer taken for sync's."""
    return f"{SYNCED_BY} (tree {tree[:12]})"


def opening(upgrades: Sequence[Upgrade], chosen: str | None) -> str:
    """The subject, and what a person wrote below it. With several projects, the first one decides."""
    if not upgrades:
        return chosen or "chore(ocrew): sync the crew"
    upgrade = upgrades[0]
    version = upgrade.after.version or "its template"
    text = (chosen or upgrade.commit_message).strip()
    if text:
        return text.replace("{version}", version).replace("{house}", upgrade.after.house_label)
    if upgrade.before.version and upgrade.before.version != upgrade.after.version:
        return f"chore(ocrew): update the crew from {upgrade.before.version} to {version}"
    return f"chore(ocrew): sync the crew with {version}"


def commit_message(upgrades: Sequence[Upgrade], changes: Sequence[Change], chosen: str | None) -> str:
    """The message without its trailer, which `signed` adds."""
    versions: dict[str, None] = {}
    for upgrade in upgrades:
        versions |= dict.fromkeys(upgrade.lines())
    rules = [line.text for line in rule_lines(without_repeats(effects_of(changes)))]
    if len(rules) > MOST_RULE_LINES:
        rules[MOST_RULE_LINES:] = [f"and {len(rules) - MOST_RULE_LINES} more"]
    paragraphs = [opening(upgrades, chosen), _as_list([*versions, *digest_of(changes).lines()])]
    if rules:
        paragraphs.append(_as_list(rules))
    return "\n\n".join(paragraphs)


def signed(message: str, tree: str) -> str:
    return f"{message}\n\n{trailer(tree)}\n"


def _as_list(items: Sequence[str]) -> str:
    wrapper = textwrap.TextWrapper(MOST_COLUMNS, "- ", "  ", break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, items))
