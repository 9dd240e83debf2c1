"""The HTTP proxy through which commands reach other hosts. It never looks inside TLS."""

from __future__ import annotations

import base64
import contextlib
import re
import socket
from typing import Callable, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from ocrew_guard.sandbox import addresses, relay
from ocrew_guard.sandbox.addresses import Target
from ocrew_guard.sandbox.confinement import Network

LONGEST_HEAD = 1 << 16
SECONDS_TO_CONNECT = 15
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f]")
FOR_THE_PROXY = ("proxy-authorization", "proxy-connection", "connection", "keep-alive")
NOT_LISTED = "is not among this project's public hosts"


class Closed(Exception):
    """The rules do not open this target. The text says why."""


class Request(NamedTuple):
    method: str
    url: str
    version: str
    headers: list[str]
    target: Target
    early: bytes  # what the client sent after the headers


def handle(
    client: socket.socket,
    network: Network,
    connect_locally: Callable[[Target], socket.socket],
    refuse: Callable[[Target, str], str],
) -> None:
    """Serve one connection. `refuse` records a refusal, and returns the words for it."""
    try:
        request = _read_request(client)
    except ValueError as error:
        _answer(client, "400 Bad Request", f"ocrew's proxy cannot read this request: {error}")
        return
    upstream = None
    try:
        if addresses.is_localhost(request.target.host):
            server = connect_locally(request.target)
        else:
            upstream = _persons_proxy(request)
            server = _connect(network, request.target, upstream)
    except Closed as reason:
        _answer(client, "403 Closed by the ocrew sandbox", refuse(request.target, str(reason)))
        return
    except (OSError, UnicodeError) as error:
        _answer(client, "502 Bad Gateway", f"Cannot connect to {request.target}: {error}")
        return
    with server:
        if request.method == "CONNECT" and not upstream:
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            server.sendall(_passed_on(request, upstream))
        server.sendall(request.early)
        relay.join(client, server)


def _read_request(client: socket.socket) -> Request:
    received = b""
    while b"\r\n\r\n" not in received:
        more = client.recv(LONGEST_HEAD)
        if not more or len(received) > LONGEST_HEAD:
            raise ValueError("its headers do not end")
        received += more
    head, _, early = received.partition(b"\r\n\r\n")
    first, *headers = head.decode("latin-1").split("\r\n")
    # The next proxy might read these differently, and so find a request for a host that was never judged.
    if any(CONTROL_CHARACTER.search(line) for line in (first, *headers)) or "\t" in first:
        raise ValueError("it holds a control character")
    method, url, version = first.split(" ")
    if method == "CONNECT":
        target = addresses.parse(url, 443)
    elif url.startswith("http://"):
        authority = urlsplit(url).netloc
        if "\\" in authority:
            raise ValueError("its address holds a backslash")
        target = addresses.parse(authority.rpartition("@")[2], 80)
    else:
        raise ValueError("it takes CONNECT, and http:// addresses")
    return Request(method, url, version, headers, target, early)


def _persons_proxy(request: Request) -> SplitResult | None:
    """The proxy that the person's own programs have to use for this request, if there is one."""
    url = getproxies().get("https" if request.method == "CONNECT" else "http")
    if not url or proxy_bypass(str(request.target)):
        return None
    parts = urlsplit(url if "://" in url else f"http://{url}")
    return parts if parts.scheme == "http" else None


def _connect(network: Network, target: Target, upstream: SplitResult | None) -> socket.socket:
    if not upstream:
        return connect_directly(network, target)
    try:
        open_addresses(network, target)
    except socket.gaierror:
        # Behind a company's proxy, often only that proxy can resolve public names.
        if not addresses.may_reach(network, target, private=False):
            raise Closed(NOT_LISTED) from None
    return socket.create_connection((upstream.hostname, upstream.port or 80), SECONDS_TO_CONNECT)


def connect_directly(network: Network, target: Target) -> socket.socket:
    *others, last = open_addresses(network, target)
    for address in others:
        with contextlib.suppress(OSError):
            return socket.create_connection((address, target.port), SECONDS_TO_CONNECT)
    return socket.create_connection((last, target.port), SECONDS_TO_CONNECT)


def open_addresses(network: Network, target: Target) -> list[str]:
    """The name is resolved here and nowhere else, so a second answer cannot lead to another address."""
    may_be_public = addresses.may_reach(network, target, private=False)
    may_be_private = addresses.may_reach(network, target, private=True)
    if not (may_be_public or may_be_private):
        raise Closed(NOT_LISTED)  # before the look-up, since even that can carry data out
    found = []
    for address in resolve(target.host):
        private = addresses.is_private(address) or is_this_machine(address)
        if addresses.may_reach(network, target, private):
            found.append(address)
    if not found:
        raise Closed("is a private address" if may_be_public else NOT_LISTED)
    return found


def resolve(host: str) -> list[str]:
    """IPv4 comes first, because an IPv6 route that leads nowhere is common, and slow to fail."""
    answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return sorted((str(answer[4][0]) for answer in answers), key=lambda address: ":" in address)


def is_this_machine(address: str) -> bool:
    """A server's own public address leads to its local services. This asks for a route and sends nothing."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))
        return bool(probe.getsockname()[0] == address)
    return False


def _passed_on(request: Request, upstream: SplitResult | None) -> bytes:
    url = request.url
    headers = [line for line in request.headers if line.partition(":")[0].lower() not in FOR_THE_PROXY]
    if request.method != "CONNECT":
        # One request for each connection, since the next one might be for another host.
        upgrading = any(line.lower().startswith("upgrade:") for line in headers)
        headers.append("Connection: Upgrade" if upgrading else "Connection: close")
    if not upstream:
        url = "/" + url.removeprefix("http://" + urlsplit(url).netloc).removeprefix("/")
    elif upstream.username:
        login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
        headers.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
    return "\r\n".join([f"{request.method} {url} {request.version}", *headers, "", ""]).encode("latin-1")


def _answer(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
    client.sendall(f"{head}Connection: close\r\n\r\n".encode() + body)
