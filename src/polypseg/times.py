"""Times within a recording, as people write them."""

import re

from polypseg.errors import UsageError


def parse_time(text: str) -> float:
    """In seconds."""
    if not re.fullmatch(r"(\d+:){0,2}\d+([.,]\d*)?", text.strip()):
        raise UsageError(f"A time is written as 90, 1:30 or 0:01:30.5, not as {text!r}.")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.replace(",", ".").split(":"))))


def clock(seconds: float) -> str:
    """Minutes, seconds and tenths: 83.25 is "1:23.2"."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
