"""What `ocrew doctor` says about the sandbox."""

from __future__ import annotations

import tempfile

from ocrew_guard.core.project import Project
from ocrew_guard.sandbox import proof, seatbelt


def examine(project: Project) -> tuple[str, str]:
    """The level, which is ok, warn or fail, and the words for it."""
    if project.settings.sandbox.mode == "off":
        return "warn", "is off, so commands reach all that you can. `ocrew guard sandbox on` ends that."
    try:
        abilities = proof.prove(project.top, tempfile.gettempdir())
    except proof.NoSandbox as cause:
        return "fail", f"does not work ({cause}), so the crew has no shell. {proof.way_on(cause)}"
    if seatbelt.is_this_system():
        return "ok", f"Seatbelt confines the agents' commands. It leaves open {seatbelt.LEFT_OPEN}."
    if abilities.can_discard:
        return "ok", "bubblewrap confines the agents' commands"
    return "ok", (
        "bubblewrap confines the agents' commands. It has no overlays here (they need version 0.10), so the "
        "crew's caches begin empty, and a read-only role's checks cannot write reports."
    )
