"""`ocrew mcp`: the forge tools on standard input and output, and the mirror of the workflow beside them."""

import argparse
import os
import signal
import threading
from pathlib import Path

SECONDS_FOR_LAST_DELIVERY = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", dest="directory", type=Path, default=Path(), metavar="DIR", help="the project")
    parser.epilog = "OpenCode starts this by itself. It needs FORGEJO_TOKEN, or for GitHub GH_TOKEN."


def run(args: argparse.Namespace) -> int:
    from ocrew import handover
    from ocrew.forge.mirror import Mirror

    mirror = Mirror(handover.find_root(args.directory))
    stop = threading.Event()
    follower = threading.Thread(target=mirror.follow, args=(stop,), daemon=True)

    def finish() -> None:
        stop.set()
        follower.join(SECONDS_FOR_LAST_DELIVERY)

    def terminate(*_: object) -> None:
        finish()
        os._exit(0)  # The SDK's thread that reads standard input cannot be interrupted.

    follower.start()
    signal.signal(signal.SIGTERM, terminate)
    from ocrew.forge.server import build_server

    try:
        build_server(mirror).run()
    finally:
        finish()
    return 0
