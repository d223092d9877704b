"""Taking turns in a results folder."""

from contextlib import AbstractContextManager
from pathlib import Path

from polypseg.terminal import say


def in_turn(folder: Path) -> AbstractContextManager[None]:
    """The folder's lock. It says so if it has to wait."""
    from polypseg.results.folder import locked

    return locked(folder, lambda: say(f"Another run is writing to {folder}. Waiting for it to end."))
