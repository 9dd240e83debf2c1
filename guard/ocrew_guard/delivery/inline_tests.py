"""Rust keeps unit tests inside the file that they test. This puts a file's new tests on its old code."""

from __future__ import annotations

import re

TEST = re.compile(rb"#\[(?:\w+::)*\w*test\b")
# rustfmt leaves a module's closing brace alone on its line. One inside a string is not followed by an item.
TEST_MODULE = re.compile(
    rb"^#\[cfg\((?:all\()?test\b.*\]\s*(?:#\[.*\]\s*)*(?:pub\S* )?mod \w+\s*"
    rb"(?:;|\{(?s:.*?)^\}(?=\s*(?:\Z|#\[|//|(?:pub|fn|mod|use|impl|struct|enum|trait|const|static|type)\b)))",
    re.MULTILINE,
)


def may_hold(path: str) -> bool:
    return path.endswith(".rs")


def on_old_code(old: bytes, new: bytes) -> bytes | None:
    """The old file with the new file's test modules. None if there is no old file, or they are the same."""
    modules = TEST_MODULE.findall(new)
    if not old or modules == TEST_MODULE.findall(old):
        return None
    return b"\n".join([TEST_MODULE.sub(b"", old), *modules, b""])


def has_inseparable(old: bytes, new: bytes) -> bool:
    """Whether the new file has tests that `on_old_code` cannot carry over."""
    if not old:
        return bool(TEST.search(new) or TEST_MODULE.search(new))
    return bool(TEST.search(TEST_MODULE.sub(b"", new)))
