"""Servers on loopback that stand in for the person's services, mirrors and proxy."""

import contextlib
import socketserver
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Recorder(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.command} {self.path} {body.decode()}".strip())
        self.server.headers = self.headers
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"served\n")

    do_GET = do_POST = do_DELETE = do_CONNECT = answer

    def log_message(self, *_):
        pass


class Files(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        """Asked as a proxy, it gets whole addresses."""
        return super().translate_path(urlsplit(path).path)

    def log_request(self, *_):
        self.server.requests.append(self.path)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running(server):
    server.requests = []
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        yield server
        server.shutdown()


def service(address="127.0.0.1"):
    return running(ThreadingHTTPServer((address, 0), Recorder))


def daemon(path):
    return running(socketserver.ThreadingUnixStreamServer(str(path), Recorder))


def mirror(folder, address="127.0.0.1"):
    return running(ThreadingHTTPServer((address, 0), partial(Files, directory=folder)))
