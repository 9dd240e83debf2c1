"""The one error that users see."""

import os


class OcrewError(Exception):
    """Unusable input or a step that failed, with the file and line that caused it, if known."""

    def __init__(self, cause: str, file: str | os.PathLike[str] | None = None, line: int | None = None):
        super().__init__(cause, file, line)
        self.cause = cause
        self.file = None if file is None else os.fspath(file)
        self.line = line

    def __str__(self) -> str:
        if self.file is None:
            return self.cause
        if self.line:
            return f"{self.file}:{self.line}: {self.cause}"
        return f"{self.file}: {self.cause}"


class WrongCall(OcrewError):
    """A mistake on the command line. It would fail every project alike, so it ends the run."""


def describe(error: OcrewError | OSError) -> str:
    if isinstance(error, OSError) and error.strerror:
        return str(OcrewError(error.strerror, error.filename2 or error.filename))
    return str(error)
