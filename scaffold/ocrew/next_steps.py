"""What to do after `new` or `adopt`."""

import shlex
from pathlib import Path
from typing import Any

from ocrew.output import paint


def print_next_steps(root: Path, answers: dict[str, Any], committed: bool = True) -> None:
    steps = [] if root.resolve() == Path.cwd() else [(f"cd {shlex.quote(str(root))}", "")]
    if not committed:
        steps.append(("git status", "review the changes, and commit them"))
    if answers.get("forge") == "github":
        steps.append(("ocrew forge", "push the crew to GitHub and protect it, with gh or GH_TOKEN"))
    elif answers.get("forge_url"):
        steps.append(("ocrew forge", "push the crew to the forge and protect it, with FORGEJO_TOKEN"))
    steps += [
        ("ocrew doctor", "test the guard, the hooks and the keys"),
        ("opencode", "say what you want built; your own model will do"),
    ]
    print("\nNext:")
    for command, purpose in steps:
        print(f"  {command:30}{paint(f'# {purpose}', 'dim')}" if purpose else f"  {command}")
    if not answers.get("direct_models"):
        print("\nTo use OmniRoute, set OMNIROUTE_API_KEY and run `ocrew router --fill --apply`.")
