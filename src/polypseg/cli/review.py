"""`polypseg review`."""

from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.serve import HostNamesOption, HostOption, PortOption, announce, token
from polypseg.errors import require_extra


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that predict or live wrote.")],
    port: PortOption = 8000,
    host: HostOption = "127.0.0.1",
    host_names: HostNamesOption = None,
) -> None:
    """Keep, reject, merge and correct a folder's findings and images, in the browser."""
    require_extra("web")
    from polypseg.web.review_app import create_review_app
    from polypseg.web.server import run_server
    from polypseg.web.settings import Settings

    settings = Settings(host, token(), tuple(host_names or ()))
    run_server(create_review_app(settings, folder), host, port, announce)
