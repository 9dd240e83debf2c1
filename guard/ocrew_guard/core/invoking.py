"""How a person who has not installed ocrew runs the commands that our messages name."""

from __future__ import annotations

import shutil

WITHOUT_OCREW = (
    "ocrew is not installed here. In the project's top folder, `ocrew guard COMMAND` is "
    "`python3 -I .ocrew/guard COMMAND`, and `ocrew work` is `python3 -I .ocrew/guard work`; "
    "`status` and `claim` go like `work`."
)


def lacks_ocrew() -> bool:
    return shutil.which("ocrew") is None
