"""Every command that a person can give the guard, in the order of the help."""

from __future__ import annotations

from ocrew_guard.cli import (
    claim,
    commit_requests,
    gate_commands,
    health,
    install,
    opt_out,
    pauses,
    sandbox_commands,
    status,
    work,
    workflow_commands,
)

COMMANDS = [
    *status.COMMANDS,
    *work.COMMANDS,
    *claim.COMMANDS,
    *gate_commands.COMMANDS,
    *pauses.COMMANDS,
    *commit_requests.COMMANDS,
    *sandbox_commands.COMMANDS,
    *workflow_commands.COMMANDS,
    *health.COMMANDS,
    *install.COMMANDS,
    *opt_out.COMMANDS,
]
