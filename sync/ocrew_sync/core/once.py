"""Open something once for a whole fleet, even if opening it fails."""

from collections.abc import Callable, Hashable
from typing import ParamSpec, TypeVar

from ocrew_sync.core.errors import OcrewError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def once_each(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Like `functools.cache`, but an `OcrewError` is remembered too, and raised again."""
    outcomes: dict[Hashable, Result | OcrewError] = {}

    def remembering(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        key = (args, tuple(kwargs.items()))
        if key not in outcomes:
            try:
                outcomes[key] = function(*args, **kwargs)
            except OcrewError as error:
                outcomes[key] = error
        outcome = outcomes[key]
        if isinstance(outcome, OcrewError):
            raise outcome
        return outcome

    return remembering
