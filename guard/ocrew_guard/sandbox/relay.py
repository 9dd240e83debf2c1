"""Accepting connections, and carrying bytes between two of them."""

from __future__ import annotations

import contextlib
import errno
import socket
import threading
import time
from typing import Callable

# An installer that opens too many connections at once must not end the listener for good.
PASSING_ERRORS = (errno.ECONNABORTED, errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
SECONDS_BEFORE_RETRY = 0.05


def serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    """Handle each connection in a thread of its own, until `stop` is called on the listener."""

    def handle_and_close(client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            handle(client)

    def accept() -> None:
        with listener:
            while True:
                try:
                    client = listener.accept()[0]
                except OSError as error:
                    if error.errno not in PASSING_ERRORS:
                        return
                    time.sleep(SECONDS_BEFORE_RETRY)
                else:
                    threading.Thread(target=handle_and_close, args=[client], daemon=True).start()

    listener.listen(socket.SOMAXCONN)
    threading.Thread(target=accept, daemon=True).start()


def stop(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)


def join(one: socket.socket, other: socket.socket) -> None:
    """Returns when both sides have finished."""
    for side in (one, other):
        side.settimeout(None)
        side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    back = threading.Thread(target=_copy, args=[other, one], daemon=True)
    back.start()
    _copy(one, other)
    back.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    try:
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        stop(source)
        stop(target)
