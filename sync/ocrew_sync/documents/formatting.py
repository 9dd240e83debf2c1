"""Tell a formatter's work (Prettier, Biome, Black) from a person's edit."""

import hashlib
import re
from functools import lru_cache

CODE_SUFFIXES = (".js", ".mjs", ".ts", ".py", ".json")
# What formatters add, drop or swap in code.
LAYOUT = b" \t\r\n\"'\\;,()"
LINE_COMMENT = re.compile(rb"^[ \t]*(?://|#)(.*)", re.MULTILINE)
# In Markdown they pad tables and their rules, and change the marks for lists, emphasis and escapes.
MARKUP = re.compile(r"[\s*_\\]+|(?<=-)-+|^[ \t]*[-+] ", re.MULTILINE)


@lru_cache(maxsize=32)
def shape_of(path: str, data: bytes) -> str | None:
    """A digest of code that formatting does not change. None for other files."""
    if not path.endswith(CODE_SUFFIXES):
        return None
    # A line break ends a comment, so there it is more than layout.
    shape = b"\0".join([data, *LINE_COMMENT.findall(data)]).translate(None, LAYOUT)
    if path.endswith(".py"):
        shape = _python_shape(data) or shape
    return hashlib.sha256(shape).hexdigest()[:16]


def _python_shape(data: bytes) -> bytes | None:
    """Indentation has a meaning in Python, so this is the code's tree."""
    import ast

    try:
        tree = ast.parse(data)
    except (SyntaxError, ValueError, RecursionError):
        return None
    parts = []
    for node in ast.walk(tree):
        parts.append(f"{type(node).__name__} {len(list(ast.iter_child_nodes(node)))}")
        for _, value in ast.iter_fields(node):
            if isinstance(value, str | bytes | int | float):
                parts.append("".join(str(value).split()))
    return "\n".join(parts).encode(errors="replace")


def is_same_prose(left: str, right: str) -> bool:
    return MARKUP.sub("", left) == MARKUP.sub("", right)
