"""Where OpenCode looks for things, and how a file is recognised under another name."""

import re
from collections.abc import Mapping, Sequence

CONFIG_FILE = "opencode.json"
# A project may have several; the crew's settings go into the first that exists.
CONFIG_FILES = ("opencode.jsonc", CONFIG_FILE, ".opencode/opencode.jsonc", ".opencode/opencode.json")
SETTINGS_FILE = ".ocrew/settings.json"
AGENT_FOLDERS = (".opencode/agents", ".opencode/agent")
AGENT_FILE = re.compile(r"\.opencode/agents?/(.+)\.md")
LEAST_LIKENESS = 0.6


def agent_name(path: str) -> str | None:
    match = AGENT_FILE.fullmatch(path)
    return match[1] if match else None


def has_rules(path: str) -> bool:
    return path in CONFIG_FILES or agent_name(path) is not None


def lookalikes(text: str, candidates: Mapping[str, str], rivals: Sequence[str]) -> list[str]:
    """The paths of the candidates that may be a renamed `text`.

    Agents have many lines in common, so a candidate is left out if it is more like one of the `rivals`.
    """
    found = []
    for path, candidate in candidates.items():
        lines = _significant_lines(candidate)
        likeness = _likeness(lines, _significant_lines(text))
        rival_likeness = (_likeness(lines, _significant_lines(rival)) for rival in rivals)
        if likeness >= LEAST_LIKENESS and all(other <= likeness for other in rival_likeness):
            found.append(path)
    return found


def _significant_lines(text: str) -> set[str]:
    return set(re.sub(r"""["' \t]""", "", text).split("\n"))


def _likeness(left: set[str], right: set[str]) -> float:
    return 2 * len(left & right) / (len(left) + len(right))
