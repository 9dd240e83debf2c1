"""What ocrew did to the owner's files, committed with the project so that any clone can take it back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

from ocrew_guard.core.records import EMPTY, decode, encode
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.planning.draft import Draft

ADOPTION_FILE = ".ocrew/adoption.json"
FORMAT = 1


class Edit(NamedTuple):
    """Lines that were changed in a tool's file. `made` says that the file did not exist before."""

    file: str
    old: str
    new: str
    made: bool = False


class Original(NamedTuple):
    """One of the owner's files that the crew's text was joined to. None of its own text is stored.

    `had` are the template's facts that it had already. `gaps` is the spacing and punctuation that taking
    the crew's part out does not bring back, by position; it fits only the text with this `digest`.
    """

    had: tuple[str, ...] = ()
    digest: str = ""
    gaps: Mapping[str, str] = EMPTY


class Adoption(NamedTuple):
    """`added` has the facts that adoption wrote beyond the template's, and `paths` what the edits name.

    `edits_above` are those in the folders above a project in a subfolder, by `..`, `../..` and so on.
    `knows_originals` is false for a project that got its crew from 0.1.0, which recorded none.
    `keeps_open_default` says that the owner's project-wide `"*"` rule stayed in place of the crew's deny.
    """

    format: int = FORMAT
    knows_originals: bool = False
    keeps_open_default: bool = False
    originals: Mapping[str, Original] = EMPTY
    added: Mapping[str, tuple[str, ...]] = EMPTY
    paths: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    edits_above: Mapping[str, tuple[Edit, ...]] = EMPTY


def read_adoption(draft: Draft) -> Adoption | None:
    text = draft.text(ADOPTION_FILE)
    if text is None:
        return None
    try:
        adoption = decode(Adoption, json.loads(text))
    except (ValueError, RecursionError) as error:
        cause = "this record is damaged; restore it from git, or delete it"
        raise OcrewError(cause, ADOPTION_FILE, getattr(error, "lineno", 1)) from None
    if adoption.format > FORMAT:
        raise OcrewError("a newer ocrew wrote this; upgrade ocrew", ADOPTION_FILE)
    return adoption


def write_adoption(draft: Draft, adoption: Adoption) -> None:
    fields = {"format": FORMAT} | encode(adoption)
    draft.write_text(ADOPTION_FILE, json.dumps(fields, indent=2) + "\n")
