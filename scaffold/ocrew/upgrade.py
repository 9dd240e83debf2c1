"""What is left to do in a clone once sync has replaced a guard that was a folder of modules."""

import shutil
from pathlib import Path

from ocrew_sync.planning.outcome import Outcome

OLD_MODULE = ".ocrew/guard/events.py"
COMPILED = (".ocrew/guard/__pycache__", ".ocrew/ci/__pycache__")


def finish_upgrade(outcome: Outcome) -> Outcome:
    root = Path(outcome.project)
    # A preview and a sync on another branch have this change too, but leave the file where it is.
    if all(change.path != OLD_MODULE for change in outcome.changes) or (root / OLD_MODULE).exists():
        return outcome
    for folder in COMPILED:
        shutil.rmtree(root / folder, ignore_errors=True)
    from ocrew.creation import renew_hooks  # only an upgrade needs the guard's modules

    renew_hooks(root)
    return outcome
