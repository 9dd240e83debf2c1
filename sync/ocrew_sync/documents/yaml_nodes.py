"""YAML as OpenCode reads it: `no` and `off` are text, and a repeated key is an error."""

from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.simple_yaml import read_simple_yaml


def parse_yaml(text: str, file: str, first_line: int = 1) -> Document:
    """The value of an empty file is None."""
    # YAML takes a lone carriage return for the end of a line, and the editors look only for newlines.
    text = text.replace("\r", "\n")
    root = read_simple_yaml(text)
    if root is None:
        from ocrew_sync.documents.full_yaml import read_yaml  # PyYAML is slow to import

        root = read_yaml(text, file, first_line)
    return Document(text, root, "yaml", file, first_line)
