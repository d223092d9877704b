"""A video's findings as one page, with a timeline and thumbnails."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polypseg.files import write_whole
from polypseg.reports.pages import page


def write_video_report(folder: Path, summary: Mapping[str, Any], name: str) -> None:
    pictures = {finding["track"]: (folder / finding["thumbnail"]).read_bytes() for finding in summary["polyps"]}
    write_whole(folder / "report.html", page("video.html", summary=summary, name=name, pictures=pictures))
