"""Why a direct render may give up."""


class BeyondSubset(Exception):
    """The template uses a part of Copier that only Copier implements."""
