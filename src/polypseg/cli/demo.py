"""`polypseg demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.locking import in_turn
from polypseg.cli.predict import predict
from polypseg.terminal import printable


def demo(out: Annotated[Path, typer.Option(help="Folder for the frames and results.")] = Path("polypseg-demo")) -> None:
    """Outline a few generated frames, to show that everything works."""
    from polypseg.files import write_whole
    from polypseg.media.synthetic import synthetic_files

    frames = out / "synthetic-frames"
    _remove_earlier_demo(out, frames)
    for name, content in synthetic_files().items():
        write_whole(frames / name, content)
    predict([str(frames)], out=out)
    program = "polypseg" if shutil.which("polypseg") else f"{shlex.quote(sys.executable)} -m polypseg"
    print(printable(f"These frames are synthetic, not from a patient. See the outlines in {out / 'overlays'}."))
    print(f"For your own files, run:\n\n    {program} predict YOUR_FOLDER --out results")


def _remove_earlier_demo(out: Path, frames: Path) -> None:
    """The network has to run to show anything. A folder with a review, or with any other results, is left as it is."""
    from polypseg.files import remove
    from polypseg.results.folder import DECISIONS, RECORD, STUDY_OUTPUTS, recording_folders
    from polypseg.results.rows import read_rows

    if not (out / RECORD).exists():
        return
    with in_turn(out):
        if (out / DECISIONS).exists() or any(recording_folders(out)):
            return
        if all(Path(row["source"]).parent.name == frames.name for row in read_rows(out / "results.jsonl")):
            for name in (*STUDY_OUTPUTS, RECORD):
                remove(out / name)
