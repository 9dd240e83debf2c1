"""Tell a formatter's work (Prettier, Biome, Black) from a person's edit."""

import hashlib
import re
from functools import lru_cache

SCRIPT_SUFFIXES = (".js", ".mjs", ".ts")
# The semicolons that the plugin has: after each import, and at its very end.
SEMICOLON = re.compile(rb'(?m)(?:(^import .*")|(^\}\)\(\)));$')
# Formatters change Markdown's bullets, spaces and escapes, and the number of dashes under a table's head.
BULLET = re.compile(r"^[ \t]*[-+*] ", re.MULTILINE)
LAYOUT = re.compile(r"[\s\\]+|(?<=-)-+")


@lru_cache(maxsize=32)
def shape_of(path: str, data: bytes) -> str | None:
    """A digest of code that formatting does not change. None for other files."""
    shape = None
    if path.endswith(SCRIPT_SUFFIXES):
        shape = _script_shape(data)
    elif path.endswith(".py"):
        shape = _python_shape(data)
    return None if shape is None else hashlib.sha256(shape).hexdigest()[:16]


def _script_shape(data: bytes) -> bytes:
    """The plugin asks formatters to pass over it, so they change only indents, blank lines and semicolons.

    Any other difference, even of one bracket or space, may change what the code does.
    """
    lines = [line.strip() for line in data.split(b"\n") if line.strip()]
    return SEMICOLON.sub(rb"\1\2", b"\n".join(lines))


def _python_shape(data: bytes) -> bytes | None:
    """The syntax tree as text. `ast.dump` would not do, since it differs between the Pythons of one team."""
    import ast  # slow to import, and needed only when a launcher changes

    try:
        tree = ast.parse(data)
    except (SyntaxError, ValueError, RecursionError):
        return None
    parts = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            # Formatters indent and trim docstrings.
            node.value.value = " ".join(str(node.value.value).split())
        parts.append(type(node).__name__)
        for field, value in ast.iter_fields(node):
            if isinstance(value, ast.AST):
                parts.append(field)
            elif isinstance(value, list):
                # `ast.walk` visits the nodes in a list, but skips its strings and Nones.
                for item in value:
                    parts.append(field if isinstance(item, ast.AST) else f"{field} {item!a}")
            elif value is not None:
                parts.append(f"{field} {value!a}")
    return "\n".join(parts).encode()


def is_same_prose(left: str, right: str) -> bool:
    return _without_layout(left) == _without_layout(right)


def _without_layout(prose: str) -> str:
    """Formatters also choose between the two marks for emphasis, but never add or remove one."""
    return LAYOUT.sub("", BULLET.sub("", prose)).replace("_", "*")
