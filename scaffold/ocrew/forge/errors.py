"""How a call to a forge can fail."""

from ocrew_sync.core.errors import OcrewError


class ForgeError(OcrewError):
    """The forge refused a call."""

    def __init__(self, cause: str, status: int = 0):
        super().__init__(cause)
        self.status = status


class ForgeDown(ForgeError):
    """The forge gave no usable answer; the same call may work later."""


class NotOffered(ForgeError):
    """The owner's plan, or this server, does not have the feature."""
