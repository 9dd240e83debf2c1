"""Spread work over the cores. Workers are forked, so they start with all that is already loaded."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO, NoReturn, TypeVar

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.interrupts import interrupts_held

Task = TypeVar("Task")
Result = TypeVar("Result")

LEAST_FOR_WORKERS = 12
# Each worker's caches grow to about 45 MB, and a sync is to stay under 300.
MOST_WORKERS = 5


def in_parallel(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """The results, in the order of the tasks. A few tasks are done in this process.

    The tasks are dealt out like cards, and each worker sends its results through a pipe of its own. When
    this process stops or dies, the pipes close, and each worker ends after its current task.
    """
    if len(tasks) < LEAST_FOR_WORKERS:
        yield from map(work, tasks)
        return
    import pickle  # slow to import, and most runs start no workers

    count = min(MOST_WORKERS, os.cpu_count() or 1)
    pipes: list[BinaryIO] = []
    # The stacks unwind in reverse, so all pipes are closed before the first worker is waited for.
    with ExitStack() as waiting, ExitStack() as closing:
        with interrupts_held():
            for number in range(count):
                reading, writing = os.pipe()
                pipes.append(closing.enter_context(open(reading, "rb")))
                process = os.fork()
                if process == 0:
                    _serve(work, tasks[number::count], writing, pipes)
                waiting.callback(os.waitpid, process, 0)
                os.close(writing)
        for number in range(len(tasks)):
            try:
                result, error = pickle.load(pipes[number % count])
            except (EOFError, pickle.UnpicklingError):
                raise OcrewError("a worker process was killed; run again to finish") from None
            if error:
                raise error
            yield result


def _serve(
    work: Callable[[Task], Result], tasks: Sequence[Task], pipe: int, parents_pipes: list[BinaryIO]
) -> NoReturn:
    """A worker's whole life. For each task it sends a result and an error, of which one is None."""
    import pickle

    try:
        for inherited in parents_pipes:
            inherited.close()
        # Collecting the parent's objects would copy the memory that the workers share.
        gc.freeze()
        with open(pipe, "wb") as output:
            for task in tasks:
                try:
                    output.write(pickle.dumps((work(task), None)))
                except Exception as error:
                    from traceback import format_exc

                    error.add_note(f"In a worker process:\n{format_exc()}")
                    output.write(pickle.dumps((None, error)))
                    break
                output.flush()
    finally:
        os._exit(0)
