"""Which parser a project's file takes. Projects share most texts, so the results are remembered."""

from functools import lru_cache

from ocrew_sync.documents.frontmatter import parse_header, split_frontmatter
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, ParseError
from ocrew_sync.documents.yaml_nodes import parse_yaml


@lru_cache(maxsize=256)
def parse_file(file: str, text: str) -> Document | None:
    """The file's data (for Markdown, its header), or None for prose."""
    if file.endswith((".json", ".jsonc")):
        return parse_jsonc(text, file)
    if file.endswith((".yml", ".yaml")):
        return parse_yaml(text, file)
    if file.endswith(".md") and (parts := split_frontmatter(text)):
        return parse_header(parts.header, file)
    return None


def has_keys(file: str, text: str) -> bool:
    """Whether the file's data is one map, or empty. Prose, a list and several YAML documents are not."""
    try:
        document = parse_file(file, text)
    except ParseError:
        return False
    return document is not None and isinstance(document.value, dict | None)
