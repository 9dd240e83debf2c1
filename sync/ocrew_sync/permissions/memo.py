"""Work that the projects of one run have in common.

Most files are the same throughout a fleet. Equal files become one `Source`, those become the same definitions
and agents, and so an agent that many projects share is judged once.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

MOST_RESULTS = 20_000


class Memo:
    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`key` must hold everything that the result depends on."""
        if key not in self._results:
            if len(self._results) >= MOST_RESULTS:
                self._results.clear()
            self._results[key] = compute()
        result: T = self._results[key]
        return result

    def call(self, function: Callable[..., T], *arguments: Hashable) -> T:
        return self.once((function, arguments), lambda: function(*arguments))
