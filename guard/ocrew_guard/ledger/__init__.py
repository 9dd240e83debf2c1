"""The record of what happened in a clone, and the state that it adds up to.

To add a kind of event, write its record in events.py or workflow_events.py. If it changes the state, also
write its step in steps.py, or in the file of steps for its topic.
"""

from ocrew_guard.ledger.store import (
    Transaction,
    damage,
    entries,
    log,
    path_of,
    read,
    rehearsal,
    since,
    transaction,
)

__all__ = ["Transaction", "damage", "entries", "log", "path_of", "read", "rehearsal", "since", "transaction"]
