"""The errors that polypseg explains to its user, rather than showing a traceback."""

from collections.abc import Iterable


class PolypsegError(Exception):
    """Some input or step failed. The command line exits with status 1."""


class UsageError(PolypsegError):
    """The call itself is wrong. The command line exits with status 2."""


def name_some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
