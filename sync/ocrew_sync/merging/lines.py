"""Merge by line. Unlike git's merge, changes that only touch do not conflict."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ocrew_sync.core.text import split_lines
from ocrew_sync.documents.formatting import is_same_prose
from ocrew_sync.merging.result import Conflict, Merged, Side

MOST_STEPS_JOINED = 20

# One of difflib's opcodes.
Step = tuple[str, int, int, int, int]


class Hunk(NamedTuple):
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
        is_reformatted = file.endswith(".md") and was and is_same_prose("".join(was), "".join(own))
        if own == was or (new != was and is_reformatted):
            own = new
        elif new == was or (new and _holds(own, new) and not _holds(was, new)):
            pass
        elif old and not was:
            own = new if _holds(new, own) else new + own
        elif own != new and prefer is None:
            conflicts.append(Conflict(file, first_line + len(merged), "text", _shown(own), _shown(new)))
            new = was
        elif prefer == "template":
            own = new
        merged += own
        next_base += new
        position = end
    text = "".join(merged + old[position:])
    if mine and not mine.endswith("\n"):
        text = text.removesuffix("\n")
    held = "".join(next_base + old[position:]) if conflicts else theirs
    if conflicts and _whole_lines(held) != old:
        # Report the conflicts as the next run will see them, with the clean changes already in.
        return merge_lines(file, held, text, theirs, prefer, first_line)
    return Merged(text, held, tuple(conflicts))


def lines_before_agreement(base: str, mine: str, theirs: str) -> str:
    """`theirs`, without those of its changes to `base` that `mine` has too."""
    if base in (mine, theirs):
        return theirs
    old = _whole_lines(base)
    lines: list[str] = []
    position, has_agreed = 0, False
    for start, end, own, new in _regions(old, mine, theirs):
        was = old[start:end]
        added_by_both = {line for line in own if line.strip() and line not in was}.intersection(new)
        held = was if own == new else [line for line in new if line not in added_by_both]
        has_agreed = has_agreed or held != new
        lines += old[position:start] + held
        position = end
    return "".join(lines + old[position:]) if has_agreed else theirs


def _regions(old: list[str], mine: str, theirs: str) -> Iterator[Region]:
    hunks = sorted(_hunks(old, _whole_lines(mine), True) + _hunks(old, _whole_lines(theirs), False))
    for start, end, group in _overlapping(hunks):
        own = _applied(old, start, end, [hunk for hunk in group if hunk.is_mine])
        new = _applied(old, start, end, [hunk for hunk in group if not hunk.is_mine])
        yield Region(start, end, own, new)


def _whole_lines(text: str) -> list[str]:
    return split_lines(text if text.endswith("\n") or not text else text + "\n")


def _hunks(old: list[str], new: list[str], is_mine: bool) -> list[Hunk]:
    steps = SequenceMatcher(None, old, new).get_opcodes()
    hunks = []
    at = 0
    while at < len(steps):
        kind, start, end, new_start, new_end = steps[at]
        last = _end_of_reformatting(old, new, steps, at) if is_mine and kind != "equal" else None
        if last is not None:
            _, _, end, _, new_end = steps[last]
            at = last
        if last is None and kind == "replace" and end - start == new_end - new_start:
            pairs = enumerate(new[new_start:new_end], start)
            hunks += [Hunk(number, number + 1, is_mine, [line]) for number, line in pairs]
        elif kind != "equal":
            hunks.append(Hunk(start, end, is_mine, new[new_start:new_end]))
        at += 1
    return hunks


def _end_of_reformatting(old: list[str], new: list[str], steps: Sequence[Step], first: int) -> int | None:
    """A rewrapped paragraph can span several steps of a diff, because any two blank lines match."""
    _, start, _, new_start, _ = steps[first]
    for at in range(first, min(first + MOST_STEPS_JOINED, len(steps))):
        _, _, end, _, new_end = steps[at]
        if is_same_prose("".join(old[start:end]), "".join(new[new_start:new_end])):
            return at
    return None


def _overlapping(hunks: list[Hunk]) -> list[tuple[int, int, list[Hunk]]]:
    groups: list[tuple[int, int, list[Hunk]]] = []
    for hunk in hunks:
        if groups and (hunk.start < groups[-1][1] or (hunk.start, hunk.end) == groups[-1][:2]):
            start, end, members = groups.pop()
            groups.append((start, max(end, hunk.end), [*members, hunk]))
        else:
            groups.append((hunk.start, hunk.end, [hunk]))
    return groups


def _applied(old: list[str], start: int, end: int, hunks: list[Hunk]) -> list[str]:
    lines: list[str] = []
    for hunk in hunks:
        lines += old[start : hunk.start] + hunk.lines
        start = hunk.end
    return lines + old[start:end]


def _holds(lines: list[str], part: list[str]) -> bool:
    return "\n" + "".join(part) in "\n" + "".join(lines)


def _shown(lines: list[str]) -> str:
    return "".join(lines).removesuffix("\n") if lines else "(removed)"
