"""`polypseg live`."""

from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.locking import in_turn
from polypseg.cli.options import (
    MODEL_HELP,
    Device,
    DeviceOption,
    LogitsOption,
    MinScoreOption,
    NormalisationOption,
    SizeOption,
    ThresholdOption,
)
from polypseg.cli.serve import HostNamesOption, HostOption, PortOption, announce, token
from polypseg.errors import require_extra
from polypseg.terminal import say


def live(
    source: Annotated[str, typer.Argument(help="A capture device, a stream's URL, or a recording to play as one.")],
    port: PortOption = 8000,
    out: Annotated[Path, typer.Option(help="Folder for the findings, which review opens.")] = Path("polypseg-live"),
    model: Annotated[str | None, typer.Option(help=f"{MODEL_HELP} Default: fast with accurate.")] = None,
    device: DeviceOption = Device.auto,
    min_score: MinScoreOption = None,
    threshold: ThresholdOption = None,
    host: HostOption = "127.0.0.1",
    host_names: HostNamesOption = None,
    size: SizeOption = None,
    normalisation: NormalisationOption = None,
    logits: LogitsOption = False,
) -> None:
    """Show a live feed with its outlines in the browser, and keep its findings."""
    require_extra("web")
    from polypseg.files import absolute
    from polypseg.inference.segmenter import Segmenter
    from polypseg.media.kinds import is_stream
    from polypseg.media.video import Video
    from polypseg.parallel import core_count
    from polypseg.results.folder import require_own
    from polypseg.results.study import as_in_folder
    from polypseg.web.live_app import create_live_app
    from polypseg.web.server import run_server
    from polypseg.web.settings import Settings

    settings = Settings(host, token(), tuple(host_names or ()))
    if not is_stream(source):
        Video(source).close()  # a camera may yet be switched on, but a file will not get better
        source = str(absolute(Path(source)))
    # Half of the cores are left for the picture.
    threads = max(1, core_count() // 2)
    segmenter = Segmenter(model, device=device, threads=threads, size=size, normalisation=normalisation, logits=logits)
    require_own(out)
    with in_turn(out):
        segmenter = as_in_folder(segmenter, out).with_settings(threshold=threshold, min_score=min_score)
        segmenter.watch(every_frame=True)  # loads both models before the first frame
        say(f"The findings are saved in {out}, which `polypseg review` opens.")
        run_server(create_live_app(settings, source, segmenter, out), host, port, announce)
