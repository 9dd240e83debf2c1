"""The back ends of `Forge`. The paths, fields and quirks of each forge's API end here."""

from ocrew.forge.backends.forgejo import Forgejo
from ocrew.forge.backends.github import GitHub
from ocrew.forge.backends.http import PATIENT, Patience
from ocrew.forge.interface import Forge
from ocrew.forge.keys import Token


def connect(kind: str, url: str, token: Token, patience: Patience = PATIENT, sharers: int = 1) -> Forge:
    """`sharers` is how many processes use the token at once, and so share its limits."""
    if kind == "github":
        return GitHub(url, token, patience, sharers)
    return Forgejo(url, token, patience)
