"""What a kill would leave at each step of a command, from one run of it."""

import multiprocessing
import os
import shutil
import sys

from tests.support.faulty import WRITES
from tests.support.fleet import run


def state_of(folder):
    """All that a later run can find. A journal differs from run to run by its time, so its size stands in."""
    state = []
    for path in sorted(folder.rglob("*")):
        content = path.read_bytes() if path.is_file() else None
        state.append((path.relative_to(folder), len(content) if "-sync" in path.name else hash(content)))
    return tuple(state)


def after_each_kill(work, *args, events=WRITES):
    """Run the command, and copy `work` before each write. Then yield once with each copy in its place."""
    copies = work.with_name("copies")
    states = set()
    is_copying = False

    def copy_before_a_write(event, details):
        nonlocal is_copying
        if is_copying or event not in events or (event == "open" and not details[2] & os.O_CREAT):
            return
        is_copying = True
        if (state := state_of(work)) not in states:
            states.add(state)
            shutil.copytree(work, copies / f"{len(states):04}", symlinks=True)
        is_copying = False

    def child():
        sys.dont_write_bytecode = True
        sys.addaudithook(copy_before_a_write)
        sys.exit(run(*args)[0])

    # An audit hook cannot be removed again, so it gets a process of its own.
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    for copy in sorted(copies.iterdir()):
        shutil.rmtree(work)
        copy.rename(work)
        yield copy.name
