"""Running the application under Uvicorn."""

import socket
from collections.abc import Callable

import uvicorn

from polypseg.errors import UsageError
from polypseg.web.app import create_app
from polypseg.web.settings import Settings


def run_server(settings: Settings, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the address once the port is open."""
    app, six = create_app(settings), ":" in settings.host
    try:
        listener = socket.create_server((settings.host, port), family=socket.AF_INET6 if six else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port} of {settings.host}: {error.strerror}.") from None
    # Without this, each small reply on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    announce(f"http://{f'[{settings.host}]' if six else settings.host}:{listener.getsockname()[1]}")
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])
