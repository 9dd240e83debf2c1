"""Run ocrew in a child process and break its Nth write."""

import errno
import multiprocessing
import os
import sys

from tests.support.fleet import run

WRITES = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "subprocess.Popen")


def faulty(fault, nth, *args, events=WRITES):
    """`fault` is "kill", or "full" for a disk that stays full. Returns the exit status and the output."""
    forking = multiprocessing.get_context("fork")
    reader, writer = forking.Pipe(duplex=False)

    def break_a_write(event, details):
        nonlocal nth
        if event not in events or (event == "open" and not details[2] & os.O_CREAT):
            return
        nth -= "/.cache/" not in str(details[0])
        if nth == 0 and fault == "kill":
            os._exit(137)
        if nth <= 0 and event == "open":
            raise OSError(
                errno.ENOSPC,
                os.strerror(errno.ENOSPC),
                *filter(lambda path: not isinstance(path, int), details[:1]),
            )

    def child():
        sys.dont_write_bytecode = True
        sys.addaudithook(break_a_write)
        writer.send(run(*args))

    process = forking.Process(target=child)
    process.start()
    process.join()
    return reader.recv() if reader.poll() else (process.exitcode, "")
