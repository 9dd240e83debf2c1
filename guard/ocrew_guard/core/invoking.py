"""Our messages name commands as `ocrew ...`. A teammate who has not installed ocrew runs them otherwise."""

from __future__ import annotations

import re
import shlex
import shutil

GUARD_FOLDER = ".ocrew/guard"
WITHOUT_OCREW = (
    "ocrew is not installed here. In the project's top folder, `ocrew guard COMMAND` is "
    "`python3 -I .ocrew/guard COMMAND`, and `ocrew work` is `python3 -I .ocrew/guard work`; "
    "`status` and `claim` go like `work`."
)
COMMAND = re.compile(r"(?<![\w./-])ocrew (guard|status|work|claim|doctor)\b")
# What follows the guard's folder in place of each of those words.
GUARDS_WORDS = {"guard": "", "status": " status", "work": " work", "claim": " claim", "doctor": " health"}


def lacks_ocrew() -> bool:
    return shutil.which("ocrew") is None


def respelled(text: str, guard_folder: str = GUARD_FOLDER) -> str:
    """The text with each command as this person can run it. `guard_folder` is the path that they type."""
    if not COMMAND.search(text) or not lacks_ocrew():
        return text
    guard = f"python3 -I {shlex.quote(guard_folder)}"
    return COMMAND.sub(lambda found: guard + GUARDS_WORDS[found[1]], text)
