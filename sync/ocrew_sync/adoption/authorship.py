"""Whether a person wrote anything in one of the crew's files."""

import re
from collections.abc import Collection

from ocrew_sync.adoption.stripping import facts_in
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.documents.formatting import is_same_prose, shape_of
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.merging.files import is_only_reformatted
from ocrew_sync.planning.baseline import Record
from ocrew_sync.project.layout import agent_name
from ocrew_sync.rendering.files import digest

COMMENT = re.compile(r"(?:^|\s)#\s*(.*\S)", re.MULTILINE)


def has_owners_writing(path: str, data: bytes, record: Record, crews_facts: Collection[str]) -> bool:
    """A formatter's work does not count, and nor do the rules that ocrew added to a role."""
    if record.text is None:
        if digest(data) == record.sha256:
            return False
        return not record.shape or shape_of(path, data) != record.shape
    text = decode(data)
    if is_only_reformatted(path, record.text, text):
        return False
    mine, template = split_frontmatter(text), split_frontmatter(record.text)
    if not (agent_name(path) and mine and template and is_same_prose(mine.body, template.body)):
        return True
    try:
        own_facts = facts_in(path, text).difference(crews_facts)
    except OcrewError:
        return True
    own_comments = set(COMMENT.findall(mine.header)) - set(COMMENT.findall(template.header))
    return bool(own_facts or own_comments)
