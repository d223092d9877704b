"""`polypseg serve`."""

import os
from typing import Annotated

import typer

from polypseg.cli.options import Device, DeviceOption, LogitsOption, NormalisationOption, SizeOption
from polypseg.errors import require_extra
from polypseg.terminal import say

PortOption = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
HostOption = Annotated[str, typer.Option(help="Any address but loopback needs a token, in POLYPSEG_TOKEN.")]
HostNamesOption = Annotated[
    list[str] | None, typer.Option("--allow-host", help="A further name by which clients reach this server.")
]


def token() -> str | None:
    return os.environ.get("POLYPSEG_TOKEN") or None


def announce(address: str) -> None:
    say(f"polypseg is at {address} (Ctrl-C stops it)")


def serve(
    port: PortOption = 8000,
    host: HostOption = "127.0.0.1",
    models: Annotated[
        list[str] | None, typer.Option("--model", help="Offer this model too, as the default; may be repeated.")
    ] = None,
    host_names: HostNamesOption = None,
    device: DeviceOption = Device.auto,
    max_image_mb: Annotated[int, typer.Option(min=1, help="Larger images get 413.")] = 50,
    max_video_mb: Annotated[int, typer.Option(min=1, help="Larger videos get 413.")] = 4000,
    size: SizeOption = None,
    normalisation: NormalisationOption = None,
    logits: LogitsOption = False,
) -> None:
    """Start the local page and the HTTP API."""
    require_extra("web")
    from polypseg.inference.own_models import ModelForm
    from polypseg.web.serve_app import create_app
    from polypseg.web.server import run_server
    from polypseg.web.settings import Settings

    settings = Settings(
        host=host,
        token=token(),
        host_names=tuple(host_names or ()),
        models=tuple(models or ()),
        form=ModelForm(size, normalisation, logits),
        device=device,
        image_bytes=max_image_mb * 10**6,
        video_bytes=max_video_mb * 10**6,
    )
    run_server(create_app(settings), host, port, announce)
