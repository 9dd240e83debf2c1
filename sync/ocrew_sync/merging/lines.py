"""Merge by line. Unlike git's merge, changes that only touch do not conflict."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ocrew_sync.core.text import split_lines
from ocrew_sync.documents.formatting import is_same_prose
from ocrew_sync.merging.result import Conflict, Merged, Side

MOST_STEPS_JOINED = 20


class Step(NamedTuple):
    """One step of a diff: the old lines from `start` to `end` become the new ones from `new_start` on."""

    kind: str
    start: int
    end: int
    new_start: int
    new_end: int


class Hunk(NamedTuple):
    """One side's change: the lines that it has in place of the base's from `start` to `end`."""

    start: int
    end: int
    is_mine: bool
    lines: list[str]


class Region(NamedTuple):
    """Lines of the base that either side changed, and what each side has in their place."""

    start: int
    end: int
    own: list[str]
    new: list[str]


def merge_lines(
    file: str, base: str, mine: str, theirs: str, prefer: Side | None, first_line: int = 1
) -> Merged:
    if base == theirs or mine == theirs:
        return Merged(mine, theirs)
    if base == mine:
        return Merged(theirs, theirs)
    old = _whole_lines(base)
    merged: list[str] = []
    next_base: list[str] = []
    conflicts = []
    position = 0
    for start, end, own, new in _regions(old, mine, theirs):
        merged += old[position:start]
        next_base += old[position:start]
        was = old[start:end]
        lines = _merge_region(file, was, own, new, has_base=bool(old))
        if lines is None and prefer is None:
            conflicts.append(Conflict(file, first_line + len(merged), "text", _shown(own), _shown(new)))
            lines, new = own, was
        elif lines is None:
            lines = new if prefer == "template" else own
        merged += lines
        next_base += new
        position = end
    text = "".join(merged + old[position:])
    if mine and not mine.endswith("\n"):
        text = text.removesuffix("\n")
    if not conflicts:
        return Merged(text, theirs)
    # The next base keeps its old lines where there is a conflict, so that the next run finds it again.
    held_back = "".join(next_base + old[position:])
    if _whole_lines(held_back) != old:
        # Report the conflicts as the next run will see them, with the clean changes already in.
        return merge_lines(file, held_back, text, theirs, prefer, first_line)
    return Merged(text, held_back, tuple(conflicts))


def _merge_region(
    file: str, was: list[str], own: list[str], new: list[str], has_base: bool
) -> list[str] | None:
    """None if the two sides' changes conflict."""
    if own == was:
        return new
    if new == was:
        return own
    if was and file.endswith(".md") and is_same_prose("".join(was), "".join(own)):
        # The owner's change is only a formatter's.
        return new
    if own == new or (new and _contains(own, new) and not _contains(was, new)):
        return own
    if has_base and not was:
        # Both sides added lines at one place.
        return new if _contains(new, own) else new + own
    return None


def lines_before_agreement(base: str, mine: str, theirs: str) -> str:
    """`theirs`, without those of its changes to `base` that `mine` has too."""
    if base in (mine, theirs):
        return theirs
    old = _whole_lines(base)
    lines: list[str] = []
    position, has_agreed = 0, False
    for start, end, own, new in _regions(old, mine, theirs):
        was = old[start:end]
        templates_own = was if own == new else _without_lines_added_by_both(was, own, new)
        has_agreed = has_agreed or templates_own != new
        lines += old[position:start] + templates_own
        position = end
    return "".join(lines + old[position:]) if has_agreed else theirs


def _without_lines_added_by_both(was: list[str], own: list[str], new: list[str]) -> list[str]:
    added_by_owner = {line for line in own if line.strip() and line not in was}
    return [line for line in new if line not in added_by_owner]


def _regions(old: list[str], mine: str, theirs: str) -> Iterator[Region]:
    hunks = sorted(_hunks(old, _whole_lines(mine), True) + _hunks(old, _whole_lines(theirs), False))
    for group in _overlapping(hunks):
        start, end = group[0].start, max(hunk.end for hunk in group)
        own = _applied(old, start, end, [hunk for hunk in group if hunk.is_mine])
        new = _applied(old, start, end, [hunk for hunk in group if not hunk.is_mine])
        yield Region(start, end, own, new)


def _whole_lines(text: str) -> list[str]:
    if text and not text.endswith("\n"):
        text += "\n"
    return split_lines(text)


def _hunks(old: list[str], new: list[str], is_mine: bool) -> list[Hunk]:
    steps = [Step(*opcode) for opcode in SequenceMatcher(None, old, new).get_opcodes()]
    hunks = []
    at = 0
    while at < len(steps):
        step = steps[at]
        lines = new[step.new_start : step.new_end]
        if step.kind == "equal":
            pass
        elif is_mine and (last := _end_of_reformatting(old, new, steps, at)) is not None:
            lines = new[step.new_start : steps[last].new_end]
            hunks.append(Hunk(step.start, steps[last].end, is_mine, lines))
            at = last
        elif len(lines) == step.end - step.start:
            # Lines that are replaced one for one can each merge on their own.
            for number, line in enumerate(lines, step.start):
                hunks.append(Hunk(number, number + 1, is_mine, [line]))
        else:
            hunks.append(Hunk(step.start, step.end, is_mine, lines))
        at += 1
    return hunks


def _end_of_reformatting(old: list[str], new: list[str], steps: Sequence[Step], first: int) -> int | None:
    """The index of the last step of a change that only reformats and starts at `first`, or None.

    A rewrapped paragraph can span several steps of a diff, because any two blank lines match.
    """
    for at in range(first, min(first + MOST_STEPS_JOINED, len(steps))):
        before = old[steps[first].start : steps[at].end]
        after = new[steps[first].new_start : steps[at].new_end]
        if is_same_prose("".join(before), "".join(after)):
            return at
    return None


def _overlapping(hunks: list[Hunk]) -> list[list[Hunk]]:
    """Group sorted hunks that change the same lines, or add lines at the same place."""
    groups: list[list[Hunk]] = []
    start = end = -1
    for hunk in hunks:
        if hunk.start < end or (hunk.start, hunk.end) == (start, end):
            groups[-1].append(hunk)
            end = max(end, hunk.end)
        else:
            groups.append([hunk])
            start, end = hunk.start, hunk.end
    return groups


def _applied(old: list[str], start: int, end: int, hunks: list[Hunk]) -> list[str]:
    lines: list[str] = []
    for hunk in hunks:
        lines += old[start : hunk.start] + hunk.lines
        start = hunk.end
    return lines + old[start:end]


def _contains(lines: list[str], part: list[str]) -> bool:
    return "\n" + "".join(part) in "\n" + "".join(lines)


def _shown(lines: list[str]) -> str:
    return "".join(lines).removesuffix("\n") if lines else "(removed)"
