"""What to do after `new` or `adopt`."""

import shlex
from pathlib import Path
from typing import Any

from ocrew.forge.keys import token_variables
from ocrew.output import paint


def print_next_steps(root: Path, answers: dict[str, Any], committed: bool = True) -> None:
    steps = []
    if root.resolve() != Path.cwd():
        steps.append((f"cd {shlex.quote(str(root))}", ""))
    if not committed:
        steps.append(("git status", "review the changes, and commit them"))
    if answers.get("forge_url"):
        forge = answers.get("forge", "forgejo")
        login = token_variables(forge, answers["forge_url"].rstrip("/"))[0]
        if forge == "github":
            login = f"gh or {login}"
        steps.append(("ocrew forge", f"push the crew and protect it, with {login}"))
    steps += [
        ("ocrew doctor", "test the guard, the hooks and the keys"),
        ("opencode", "say what you want built; your own model will do"),
    ]
    print("\nNext:")
    for command, purpose in steps:
        remark = paint(f"# {purpose}", "dim") if purpose else ""
        print(f"  {command:30}{remark}".rstrip())
    if not answers.get("direct_models"):
        print("\nTo use OmniRoute, set OMNIROUTE_API_KEY and run `ocrew router --fill --apply`.")
