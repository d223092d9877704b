"""`polypseg demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.predict import predict
from polypseg.terminal import printable


def demo(out: Annotated[Path, typer.Option(help="Folder for the frames and results.")] = Path("polypseg-demo")) -> None:
    """Outline a few generated frames, to show that everything works."""
    from polypseg.files import write_whole
    from polypseg.media.synthetic import synthetic_files

    frames = out / "synthetic-frames"
    for name, content in synthetic_files().items():
        write_whole(frames / name, content)
    predict([str(frames)], out=out)
    program = "polypseg" if shutil.which("polypseg") else f"{shlex.quote(sys.executable)} -m polypseg"
    print(printable(f"These frames are synthetic, not from a patient. See the outlines in {out / 'overlays'}."))
    print(f"For your own files, run:\n\n    {program} predict YOUR_FOLDER --out results")
