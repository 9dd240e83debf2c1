"""The signal that a template has to be rendered by Copier itself."""


class NeedsCopier(Exception):
    """The template uses a part of Copier that only Copier implements."""
