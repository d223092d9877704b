"""`polypseg index`."""

from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.locking import in_turn
from polypseg.terminal import say


def index(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that predict wrote.")]) -> None:
    """Rebuild a results folder's tables and index from its contents. Needs neither the model nor the sources."""
    from polypseg.results.contents import read_contents
    from polypseg.results.folder import require_results
    from polypseg.results.study_tables import write_tables

    require_results(folder)
    with in_turn(folder):
        write_tables(read_contents(folder))
    say(f"Open {folder / 'index.html'}.")
