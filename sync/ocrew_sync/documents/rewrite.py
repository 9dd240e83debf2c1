"""Give a document a new value with the smallest change to its text."""

from contextlib import suppress
from typing import Any

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.block import BlockEditor
from ocrew_sync.documents.comments import Comments, template_comments
from ocrew_sync.documents.flow import FlowEditor
from ocrew_sync.documents.frontmatter import parse_header
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, ParseError, same
from ocrew_sync.documents.yaml_nodes import parse_yaml

# An edit inside a YAML anchor also changes its aliases. A further pass replaces those by their old values.
PASSES = 4


def rewrite(
    document: Document, value: dict[str, Any], old: Document | None = None, new: Document | None = None
) -> Document:
    """Edit the text until it parses to `value`, order included, and return that parse.

    Comments that changed between the template's `old` and `new` versions change with it, and new values are
    spelt as in `new`.
    """
    before: Comments = {}
    after: Comments = {}
    if _is_block(document):
        before, after = template_comments(document, value, old, new)
    if same(document.value, value) and before == after:
        return document
    # The template's spelling may not fit here, as when it names an anchor that this file lacks.
    # In JSON it always fits, and its escapes must not be lost.
    edited = _edit(document, value, new, before, after)
    if edited is None and document.syntax == "yaml":
        edited = _edit(document, value, None, before, after)
    if edited is None:
        cause = "this file's layout cannot be edited safely; write it as plain keys, without anchors"
        raise OcrewError(cause, document.file, document.first_line)
    return edited


def _is_block(document: Document) -> bool:
    return document.syntax == "yaml" and not document.root.flow


def _edit(
    document: Document, value: dict[str, Any], template: Document | None, before: Comments, after: Comments
) -> Document | None:
    """None if the edited text does not parse to the value."""
    is_block = _is_block(document)
    with suppress(ParseError):
        for attempt in range(PASSES):
            if is_block:
                text = BlockEditor(document, template, before, after, attempt > 0).edit_root(value)
            else:
                text = FlowEditor(document, template).edit_root(value)
            document, before = _parse_like(document, text), after
            if same(document.value or {}, value):
                return document
    return None


def _parse_like(document: Document, text: str) -> Document:
    if document.syntax == "json":
        return parse_jsonc(text, document.file)
    if document.is_header:
        return parse_header(text, document.file)
    return parse_yaml(text, document.file)
