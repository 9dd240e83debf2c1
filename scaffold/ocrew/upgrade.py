"""Clean up after a sync from 0.1.0, whose guard was a folder of modules, and renew the git hooks."""

from pathlib import Path

from ocrew_sync.planning.outcome import Outcome

OLD_MODULE = ".ocrew/guard/events.py"
COMPILED = (".ocrew/guard/__pycache__", ".ocrew/ci/__pycache__")


def finish_upgrade(outcome: Outcome) -> Outcome:
    root = Path(outcome.project)
    # A preview and a sync on another branch have this change too, but leave the file where it is.
    if all(change.path != OLD_MODULE for change in outcome.changes) or (root / OLD_MODULE).exists():
        return outcome
    # These are slow to import, and only this upgrade needs them.
    import shutil

    from ocrew.creation import renew_hooks

    for folder in COMPILED:
        shutil.rmtree(root / folder, ignore_errors=True)
    renew_hooks(root)
    return outcome
