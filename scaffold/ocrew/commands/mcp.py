"""`ocrew mcp`: serve the forge tools on standard input and output, and deliver issues in the background."""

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
    from ocrew.forge.courier import Courier

    courier = Courier(handover.find_root(args.directory))
    stop = threading.Event()
    follower = threading.Thread(target=courier.follow, args=(stop,), daemon=True)

    def finish() -> None:
        stop.set()
        follower.join(SECONDS_FOR_LAST_DELIVERY)

    def terminate(*_: object) -> None:
        finish()
        os._exit(0)  # The SDK's thread that reads standard input cannot be interrupted.

    follower.start()
    signal.signal(signal.SIGTERM, terminate)
    # The MCP library takes half a second to import, and deliveries need not wait for that.
    from ocrew.forge.server import build_server

    try:
        build_server(courier).run()
    finally:
        finish()
    return 0
