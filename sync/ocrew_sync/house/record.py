"""What a project remembers of its house, in the baseline."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ocrew_guard.core.records import EMPTY, decode, encode

# Who an entry of an answer belongs to. `unsure` is the house's, and may be the project's too.
Origin = Literal["own", "house", "both", "unsure", "unknown"]


class HouseRecord(NamedTuple):
    """`place`, `digest` and `commit` say which house file was last applied; all are empty if none was.

    `origins` has, for each answer, the origin of each entry by the entry's digest. An entry that is not
    listed is the project's own, which is how one that a person types into the answers comes to stay.
    """

    place: str = ""
    digest: str = ""
    commit: str = ""
    origins: Mapping[str, Mapping[str, Origin]] = EMPTY


def house_from(stored: object) -> HouseRecord | None:
    """Raises ValueError if it is damaged."""
    return None if stored is None else decode(HouseRecord, stored)


def format_house(record: HouseRecord | None) -> str:
    """One entry on each line, so that git merges it as well as it does the answers."""
    return json.dumps(encode(record), indent=0)
