"""Where OpenCode looks for things, and how a file is recognised under another name."""

import re
from collections.abc import Mapping

CONFIG_FILE = "opencode.json"
# A project may have several; the crew's settings go into the first that exists.
CONFIG_FILES = ("opencode.jsonc", CONFIG_FILE, ".opencode/opencode.jsonc", ".opencode/opencode.json")
AGENT_FOLDERS = (".opencode/agents", ".opencode/agent")
AGENT_FILE = re.compile(r"\.opencode/agents?/(.+)\.md")
LEAST_LIKENESS = 0.6


def agent_name(path: str) -> str | None:
    match = AGENT_FILE.fullmatch(path)
    return match[1] if match else None


def best_match(text: str, candidates: Mapping[str, str], rivals: Mapping[str, str]) -> str | None:
    """The candidate that is `text` renamed. Agents share much, so it must not be closer to a rival."""
    lines = _significant_lines(text)
    scores = {path: _likeness(lines, _significant_lines(other)) for path, other in candidates.items()}
    for path in sorted(scores, key=lambda path: -scores[path]):
        if scores[path] < LEAST_LIKENESS:
            break
        found = _significant_lines(candidates[path])
        if all(_likeness(found, _significant_lines(rival)) <= scores[path] for rival in rivals.values()):
            return path
    return None


def _significant_lines(text: str) -> set[str]:
    return set(re.sub(r"""["' \t]""", "", text).split("\n"))


def _likeness(left: set[str], right: set[str]) -> float:
    return 2 * len(left & right) / (len(left) + len(right))
