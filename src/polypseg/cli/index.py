"""`polypseg index`."""

from pathlib import Path
from typing import Annotated

import typer

from polypseg.errors import UsageError
from polypseg.terminal import say


def index(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that predict wrote.")]) -> None:
    """Rebuild a results folder's tables and index from its contents. Needs neither the model nor the sources."""
    from polypseg.results.folder import locked, read_record
    from polypseg.results.study_tables import write_tables

    record = read_record(folder)
    if not record:
        raise UsageError(f"{folder} holds no results of `polypseg predict`.")
    with locked(folder, lambda: say(f"Another run is writing to {folder}. Waiting for it to end.")):
        write_tables(folder, record)
    say(f"Open {folder / 'index.html'}.")
