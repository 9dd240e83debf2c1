"""What to do after `new` or `adopt`."""

import shlex
from pathlib import Path
from typing import Any

from ocrew.output import paint


def print_next_steps(root: Path, answers: dict[str, Any], committed: bool = True) -> None:
    steps = [] if root.resolve() == Path.cwd() else [(f"cd {shlex.quote(str(root))}", "")]
    if not committed:
        steps.append(("git status", "review the changes, and commit them"))
    if not answers.get("direct_models"):
        steps += [
            ("export OMNIROUTE_API_KEY=...", "your router key"),
            ("ocrew router --fill --apply", "choose models for the crew"),
        ]
    if answers.get("forge") == "github":
        steps.append(("ocrew forge", "push the crew to GitHub and protect it, with gh or GH_TOKEN"))
    elif answers.get("forge_url"):
        steps.append(("ocrew forge", "push the crew to the forge and protect it, with FORGEJO_TOKEN"))
    steps += [
        ("ocrew doctor", "test the guard, the hooks and the keys"),
        ("opencode", "say what you want built"),
    ]
    print("\nNext:")
    for command, purpose in steps:
        print(f"  {command:30}{paint(f'# {purpose}', 'dim')}" if purpose else f"  {command}")
