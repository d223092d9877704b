"""A camera and a file server on loopback, which can end well or badly."""

import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def camera(pieces, seconds=0.0, end="close", framing=None, kind="video/mp2t"):
    """Sends `pieces` once over HTTP, spread over `seconds`, and yields its URL.

    `framing` is "chunked", a Content-Length, or None for a body that lasts until the connection closes. `end` is
    "close", "stall", "reset", or "finish" for the last chunk of a chunked body.
    """
    done = threading.Event()
    headers = {None: "", "chunked": "Transfer-Encoding: chunked\r\n"}.get(framing, f"Content-Length: {framing}\r\n")

    def send():
        with suppress(OSError), server.accept()[0] as client:
            client.recv(4096)
            client.sendall(f"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: {kind}\r\n{headers}\r\n".encode())
            for piece in pieces:
                client.sendall(b"%x\r\n%s\r\n" % (len(piece), piece) if framing == "chunked" else piece)
                time.sleep(seconds / len(pieces))
            if end == "finish":
                client.sendall(b"0\r\n\r\n")
            if end == "reset":
                done.wait(0.5)
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            if end == "stall":
                done.wait(30)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=send, daemon=True).start()
        try:
            yield f"http://nurse:hunter2@127.0.0.1:{server.getsockname()[1]}/live?key=hunter2"
        finally:
            done.set()


def in_pieces(data, count=50):
    size = -(-len(data) // count)
    return [data[start : start + size] for start in range(0, len(data), size)]


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def file_server(folder):
    """Serves `folder`, without ranges, and yields its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
