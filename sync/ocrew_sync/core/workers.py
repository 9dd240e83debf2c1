"""Spread work over the cores. Workers are forked, so they start with all that is already loaded."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.interrupts import interrupts_held

Task = TypeVar("Task")
Result = TypeVar("Result")

LEAST_FOR_WORKERS = 12
# Each worker's caches grow to about 45 MB, and a sync is to stay under 300.
MOST_WORKERS = 5
TASKS_AT_A_TIME = 4

_work: Callable[[Any], Any]


def in_parallel(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Results come in the order of the tasks. A few tasks are done in this process."""
    if len(tasks) < LEAST_FOR_WORKERS:
        yield from map(work, tasks)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    workers = min(MOST_WORKERS, os.cpu_count() or 1)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (work,))
    try:
        # The workers start here. Each finishes the project in hand, whatever the person presses.
        with interrupts_held():
            results = pool.map(_do, tasks, chunksize=TASKS_AT_A_TIME)
        yield from results
    except BrokenProcessPool:
        raise OcrewError("a worker process was killed; run again to finish") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _do(task: Any) -> Any:
    return _work(task)


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
