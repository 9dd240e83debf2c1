"""How keys and values are written in JSON and YAML, and what an unquoted YAML value means."""

import json
import re
from typing import Any

WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
INTEGER = r"[-+]?[0-9]{1,100}"
FLOAT = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?"
PLAIN = re.compile(r"[^\W\d][\w./-]*")
# OpenCode reads these as text, but Copier's YAML parser as booleans.
OLD_BOOLEANS = {"yes", "no", "on", "off"}
NEEDS_ESCAPE = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]"


def plain_value(text: str) -> Any:
    if text in WORDS:
        return WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if re.fullmatch(INTEGER, text):
        return int(text)
    return float(text) if re.fullmatch(FLOAT, text) else text


def json_text(value: Any, indent: str | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    if text.isprintable():
        return text
    return re.sub(NEEDS_ESCAPE, lambda match: f"\\u{ord(match[0]):04x}", text)


def yaml_text(value: Any, quote: str = "") -> str:
    """A value on one line. If `quote` is a quotation mark, text is written in those quotes."""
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
