"""Runs ocrew and breaks its Nth write: `faulty.py kill|full N ARGUMENTS...`."""

import errno
import os
import sys

from ocrew.cli import main

fault, remaining = sys.argv[1], int(sys.argv[2])
WRITES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "subprocess.Popen"}


def break_a_write(event, args):
    global remaining
    is_write = event in WRITES or (event == "open" and args[2] & os.O_CREAT)
    if is_write and "/.cache/" not in str(args[0]):
        remaining -= 1
        if remaining == 0 and fault == "kill":
            os._exit(137)
        if remaining <= 0 and event == "open":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), args[0])


sys.dont_write_bytecode = True
sys.addaudithook(break_a_write)
sys.exit(main(sys.argv[3:]))
