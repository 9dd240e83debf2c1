"""The back ends of `Forge`. No code outside this folder knows a path or a field of a forge's API."""

from ocrew.forge.backends.forgejo import Forgejo
from ocrew.forge.backends.github import GitHub
from ocrew.forge.backends.http import PATIENT, Patience
from ocrew.forge.interface import Forge
from ocrew.forge.keys import Token


def connect(kind: str, url: str, token: Token, patience: Patience = PATIENT, sharers: int = 1) -> Forge:
    """`sharers` is the number of processes that use the token at once, and so share its rate limits."""
    if kind == "github":
        return GitHub(url, token, patience, sharers)
    return Forgejo(url, token, patience)
