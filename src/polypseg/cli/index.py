"""`polypseg index`."""

from pathlib import Path
from typing import Annotated

import typer

from polypseg.terminal import say


def index(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that predict wrote.")]) -> None:
    """Rebuild a results folder's tables and index from its contents. Needs neither the model nor the sources."""
    from polypseg.results.contents import read_contents
    from polypseg.results.folder import locked, require_results
    from polypseg.results.study_tables import write_tables

    require_results(folder)
    with locked(folder, lambda: say(f"Another run is writing to {folder}. Waiting for it to end.")):
        write_tables(read_contents(folder))
    say(f"Open {folder / 'index.html'}.")
