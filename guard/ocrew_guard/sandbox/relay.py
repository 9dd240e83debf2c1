"""Accepting connections, and carrying bytes between two of them."""

from __future__ import annotations

import contextlib
import socket
import threading
from typing import Callable


def serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    """Handle each connection in a thread of its own, until `stop` is called on the listener."""

    def handle_and_close(client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            handle(client)

    def accept() -> None:
        with listener, contextlib.suppress(OSError):
            while True:
                with contextlib.suppress(ConnectionAbortedError):
                    client = listener.accept()[0]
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
