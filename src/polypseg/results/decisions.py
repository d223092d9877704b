"""A reviewer's decisions, in `review.sqlite`. None is ever deleted: undoing one only marks it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from polypseg.errors import PolypsegError, UsageError
from polypseg.results.folder import DECISIONS

DECISIONS_VERSION = 1
Action = Literal["status", "note", "merge", "outline", "dismiss"]

_TABLE = """CREATE TABLE IF NOT EXISTS decisions (
    id INTEGER PRIMARY KEY, subject TEXT NOT NULL, action TEXT NOT NULL, value TEXT NOT NULL, mask BLOB,
    made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, undone TEXT
)"""


@dataclass(frozen=True)
class Decision:
    """`subject` describes what was decided on so exactly that it fits nothing else; see `review_items`."""

    id: int
    subject: str
    action: Action
    value: str


class Decisions:
    """Each change is on the disk when its call returns. Threads and processes may share the file."""

    def __init__(self, out: Path) -> None:
        self._path = out / DECISIONS

    def standing(self) -> list[Decision]:
        """Those that were not undone, oldest first."""
        if not self._path.exists():
            return []
        with self._database() as database:
            rows = database.execute("SELECT id, subject, action, value FROM decisions WHERE undone IS NULL ORDER BY id")
            return [Decision(*row) for row in rows]

    def changes(self) -> int:
        """Grows with every decision and every undo."""
        if not self._path.exists():
            return 0
        with self._database() as database:
            return database.execute("SELECT count(*) + count(undone) FROM decisions").fetchone()[0]

    def add(self, subject: str, action: Action, value: str, mask: bytes | None = None) -> None:
        with self._database() as database:
            row = subject, action, value, mask
            database.execute("INSERT INTO decisions (subject, action, value, mask) VALUES (?, ?, ?, ?)", row)

    def undo(self, decision: int) -> None:
        with self._database() as database:
            mark = "UPDATE decisions SET undone = CURRENT_TIMESTAMP WHERE id = ? AND undone IS NULL"
            database.execute(mark, [decision])

    def mask(self, decision: int) -> bytes:
        """The PNG of an "outline"."""
        with self._database() as database:
            return database.execute("SELECT mask FROM decisions WHERE id = ?", [decision]).fetchone()[0]

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > DECISIONS_VERSION:
                    raise UsageError(f"{self._path} was written by a newer polypseg. Upgrade to open it.")
                if not version:
                    database.execute(_TABLE)
                    database.execute(f"PRAGMA user_version = {DECISIONS_VERSION}")
                yield database
        except sqlite3.Error as error:
            raise PolypsegError(f"Cannot use {self._path}: {error}.") from None
