"""Running the application under Uvicorn."""

import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from polypseg.errors import UsageError


def run_server(app: FastAPI, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the address once the port is open."""
    six = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if six else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port} of {host}: {error.strerror}.") from None
    # Without this, each small reply on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    announce(f"http://{f'[{host}]' if six else host}:{listener.getsockname()[1]}")
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])
