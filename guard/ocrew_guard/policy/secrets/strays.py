"""Keys in a tool's output that no examined file gave away, such as those in a log. They show by shape."""

from __future__ import annotations

import re

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.policy.secrets import shapes
from ocrew_guard.policy.secrets.masking import MASK

# The shape of a private key takes in only its first line.
REST_OF_A_PRIVATE_KEY = (
    rb"(?:[\w+/=]*(?:\\[rn]|\s){1,40}[\w+/=]{16,}|(?:\\[rn]|\s){1,40}[\w+/=]+(?=\W+--END))*"
)


def mask(project: Project, text: str) -> str:
    """A value that is in the project's source or test data stays, so that agents can work on those files."""
    content = text.encode(errors="surrogatepass")
    kinds = {key.value: key.kind for key in shapes.secrets_in(content)}
    if not kinds:
        return text
    for value in sorted(kinds.keys() - _in_source(project, list(kinds)), key=len, reverse=True):
        if kinds[value] == "a private key":
            content = re.sub(re.escape(value) + REST_OF_A_PRIVATE_KEY, MASK.encode(), content)
        else:
            content = content.replace(value, MASK.encode())
    return content.decode(errors="surrogatepass")


def _in_source(project: Project, values: list[bytes]) -> set[bytes]:
    """Those that a tracked file holds, or a new one that git does not ignore."""
    plain = ("--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "-h", "-I")
    search = ("grep", *plain, "--only-matching", "--fixed-strings", "-f", "-")
    found: set[bytes] = set()
    # With --untracked, git passes over tracked files that an ignore pattern matches.
    for scope in ((), ("--untracked",)):
        missing = b"\n".join(set(values) - found)
        if missing:
            found.update(git.run(project, *search, *scope, stdin=missing, cwd=project.top).stdout.split())
    return found
