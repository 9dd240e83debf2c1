"""How new keys and values are written."""

import json
import re
from typing import Any

from ocrew_sync.documents.yaml_nodes import plain_value

PLAIN = re.compile(r"[^\W\d][\w./-]*")
# Text to us, but booleans to Copier's YAML parser.
OLD_BOOLEANS = {"yes", "no", "on", "off"}
NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]")


def json_text(value: Any, indent: str | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def yaml_text(value: Any, quote: str = "") -> str:
    """A value on one line. `quote` is the first character of a text that it should look like."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{yaml_text(key)}: {yaml_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(yaml_text, value)) + "]"
    if isinstance(value, str):
        if quote == "'" and value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        reads_as_text = value.lower() not in OLD_BOOLEANS and plain_value(value) == value
        if quote != '"' and PLAIN.fullmatch(value) and reads_as_text:
            return value
    return json_text(value)
