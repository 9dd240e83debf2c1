"""Remember that a change is the owner's, even after the template has made the same change.

Say the owner adds a deny, and a later template adds it too. If the next merge took the template's text for
its base, the deny would count as the template's, and vanish when the template drops it. So the base for the
next merge is the template's text without the changes that the owner had made first.
"""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import has_keys, parse_file
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.members import members
from ocrew_sync.documents.nodes import same
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.merging.lines import lines_before_agreement
from ocrew_sync.merging.values import MISSING, is_set


@lru_cache(maxsize=256)
def before_agreement(file: str, base: str, mine: str, theirs: str) -> str:
    """`theirs`, without those of its changes to `base` that `mine` has too."""
    if base in (mine, theirs):
        return theirs
    with suppress(OcrewError):
        return _before_agreement(file, base, mine, theirs)
    return theirs


def _before_agreement(file: str, base: str, mine: str, theirs: str) -> str:
    if not (has_keys(file, base) and has_keys(file, theirs)):
        return lines_before_agreement(base, mine, theirs)
    old, own, new = parse_file(file, base), parse_file(file, mine), parse_file(file, theirs)
    if old is None or own is None or new is None:
        return theirs
    value = _value_before(old.value, own.value, new.value)
    data = rewrite(new, value).text if isinstance(value, dict) else new.text
    old_parts, own_parts, new_parts = map(split_frontmatter, (base, mine, theirs))
    if not (file.endswith(".md") and old_parts and own_parts and new_parts):
        return data
    body = lines_before_agreement(old_parts.body, own_parts.body, new_parts.body)
    return str(new_parts._replace(header=data, body=body))


def _value_before(base: Any, mine: Any, theirs: Any) -> Any:
    if same(base, theirs) or same(base, mine):
        return theirs
    if isinstance(mine, dict) and isinstance(theirs, dict):
        return _map_before(base if isinstance(base, dict) else {}, mine, theirs) or base
    if is_set(base) and is_set(mine) and is_set(theirs) and not same(mine, theirs):
        return list(_map_before(members(base), members(mine), members(theirs)).values())
    return base if same(mine, theirs) else theirs


def _map_before(base: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    result = {}
    for key in theirs | base:
        value = _value_before(base.get(key, MISSING), mine.get(key, MISSING), theirs.get(key, MISSING))
        if value is not MISSING:
            result[key] = value
    return result
