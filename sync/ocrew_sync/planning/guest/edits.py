"""Change a tool's file in a way that can be taken back, whatever else the owner does to that file."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ocrew_sync.core.text import split_lines
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.record import Edit

START = "ocrew: lines for the crew's files. `ocrew remove` takes them out."
END = "ocrew: end"
BLOCK = re.compile(rf"(?:^\n)?^(?:#|//) {re.escape(START)}\n.*?^(?:#|//) {END}$\n?", re.MULTILINE | re.DOTALL)
QUOTED_PATH = re.compile(r"""["']([^"'\s]*(?:[./]\w|ocrew|opencode)[^"'\s]*)["']""")
YAML_ITEM_OR_ALTERNATIVE = re.compile(r"^ *(?:- |\|\^).*\n|\|\^[^|'\s]+", re.MULTILINE)
# ESLint's exported configuration gets a name. The two texts are equally long, so no line needs rewrapping.
EXPORT, NAMED = "export default ", "const linted = "


class NewText(NamedTuple):
    """The text that a tool's file should have. None if ocrew cannot edit it."""

    tool: str
    file: str
    text: str | None


def block(lines: Iterable[str], comment: str = "#") -> str:
    return "".join(f"{line}\n" for line in (f"{comment} {START}", *lines, f"{comment} {END}"))


def appended(text: str, addition: str) -> str:
    """With an empty line between the two."""
    if not text:
        return addition
    return text.removesuffix("\n") + "\n\n" + addition


def with_lines(draft: Draft, tool: str, file: str, lines: Iterable[str]) -> NewText:
    return NewText(tool, file, appended(draft.text(file) or "", block(lines)))


def as_pattern(path: str) -> str:
    """The line of an ignore file that matches this path alone."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


def make_edit(draft: Draft, file: str, text: str) -> Edit:
    """Write the text. The record has only the lines from the first that differs to the last."""
    before = draft.text(file)
    old, new = split_lines(before or ""), split_lines(text)
    start = 0
    while start < min(len(old), len(new)) and old[start] == new[start]:
        start += 1
    old, new = old[start:], new[start:]
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    draft.write_text(file, text)
    return Edit(file, "".join(old), "".join(new), made=before is None)


def take_back(draft: Draft, edit: Edit) -> bool:
    """False if nothing of the edit was left to take back."""
    before = draft.text(edit.file)
    if before is None:
        return False
    head, found, tail = before.rpartition(edit.new)
    if not found:
        text = _without_changed_edit(before, edit)
    elif tail and edit.old and not edit.old.endswith("\n"):
        # The old line was the file's last, and is no longer.
        text = f"{head}{edit.old}\n{tail}"
    else:
        text = head + edit.old + tail
    # An edit that starts with an empty line followed other text, which has gone too if nothing is left.
    if not text.strip() and (edit.made or edit.new.startswith("\n")):
        draft.write(edit.file, None)
    else:
        draft.write_text(edit.file, text)
    return text != before


def _rest_of_block(text: str, edit: Edit) -> str:
    """The lines that the owner put into the crew's block. They stay only where each line stands alone."""
    if not edit.file.endswith(("ignore", ".in", "attributes")):
        return ""
    crews = set(split_lines(edit.new))
    lines = [line for line in split_lines(text.lstrip("\n"))[1:-1] if line.strip()]
    if lines and crews.isdisjoint(lines):
        return text  # It is another edit's block.
    return "".join(line for line in lines if line not in crews)


def _without_changed_edit(text: str, edit: Edit) -> str:
    """For an edit that a person or a formatter has changed since."""
    if START in edit.new:
        return BLOCK.sub(lambda found: _rest_of_block(found[0], edit), text)
    if NAMED in edit.new:
        return text.replace(NAMED, EXPORT, 1)
    for entry in QUOTED_PATH.findall(edit.new):
        if entry not in edit.old:
            quoted = rf"""["']{re.escape(entry)}["']"""
            text = re.sub(rf",\s*{quoted}|{quoted},?\s*", "", text, count=1)
    for item in YAML_ITEM_OR_ALTERNATIVE.findall(edit.new):
        if item not in edit.old:
            text = text.replace(item, "", 1)
    return text
