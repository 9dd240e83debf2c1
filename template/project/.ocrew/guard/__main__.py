"""Run as `python3 -I .ocrew/guard COMMAND`."""

import os
import sys

if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit("ocrew: the guard needs Python 3.9 or newer as `python3`.")

sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

if sys.argv[1:] == ["event"]:
    from guard.events import main
else:
    from guard.cli import main

sys.exit(main(sys.path[0]))
