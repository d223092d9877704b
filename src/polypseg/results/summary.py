"""What `polyps.json` says of one recording."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from polypseg.files import write_whole
from polypseg.results.folder import RESULTS_VERSION, SUMMARY, damaged, read_stored


@dataclass(frozen=True)
class StoredFinding:
    """`track` is its number. `thumbnail` and the clips are files in the recording's folder.

    `found_time` is when its evidence was enough. Format 1 has none of the fields from `clip` on.
    """

    track: int
    first_frame: int
    last_frame: int
    first_time: float
    last_time: float
    frames: int
    best_frame: int
    best_time: float
    peak_score: float
    box: list[int]
    thumbnail: str
    clip: str | None = None
    plain_clip: str | None = None
    found_time: float | None = None


@dataclass
class Summary:
    """`stopped` says why the run ended early, if it did. `complete` means that all of the recording was read.

    `start` and `end` are the part that was asked for, and `seconds` the time that was reached. The rows of
    frames.jsonl hold every region from `lowest_score` up. `unclear_seconds` is the time that nobody could judge, by
    cause, and None in format 1.
    """

    source: str
    sha256: str | None
    model: str
    threshold: float
    min_score: float = 0.0
    lowest_score: float = 0.0
    stamp: str | None = None
    watcher: str | None = None
    every_frame: bool = True
    start: float = 0.0
    end: float | None = None
    live: bool = False
    complete: bool = False
    stopped: str | None = "The run was killed."
    width: int = 0
    height: int = 0
    frames: int = 0
    dropped: int = 0
    seconds: float = 0.0
    blank: list[list[float]] = field(default_factory=list)
    unclear_seconds: dict[str, float] | None = None
    polyps: list[StoredFinding] = field(default_factory=list)

    @property
    def unclear_share(self) -> float | None:
        if self.unclear_seconds is None or self.seconds <= self.start:
            return None
        return round(min(1.0, sum(self.unclear_seconds.values()) / (self.seconds - self.start)), 3)

    def lies_within(self, start: float, end: float | None) -> bool:
        return self.start >= start and (self.end or math.inf) <= (end or math.inf)

    def to_dict(self) -> dict[str, object]:
        return {"format": RESULTS_VERSION, **asdict(self)}


def read_summary(folder: Path) -> Summary:
    stored = read_stored(folder / SUMMARY)
    if stored.pop("format") == 1:
        stored["lowest_score"] = stored.get("min_score", 0.0)
    try:
        stored["polyps"] = [StoredFinding(**finding) for finding in stored["polyps"]]
        return Summary(**stored)
    except (TypeError, KeyError):
        raise damaged(folder / SUMMARY) from None


def write_summary(folder: Path, summary: Summary) -> None:
    write_whole(folder / SUMMARY, json.dumps(summary.to_dict(), indent=1))
