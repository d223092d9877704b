"""Spreading work over the cores that this process may use."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 8
_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def core_count() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.ceil(min([cores, *_quotas()])))


def _quotas() -> Iterator[float]:
    """In cores: the limits of the process's control group and of those above it, in either version of Linux's files."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for _, controllers, place in (line.split(":", 2) for line in lines):
        version_1 = "cpu" in controllers.split(",")
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if version_1 else ("cpu.max",)
        group = Path(place.lstrip("/"))
        for folder in (group, *group.parents) if version_1 or not controllers else ():
            with suppress(OSError, ValueError):  # no such file, or "max" for no limit
                files = (_GROUPS / ("cpu" if version_1 else "") / folder / name for name in names)
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    yield quota / period


def worker_count() -> int:
    return min(core_count(), _MOST_WORKERS)


def threads_beside(workers: int) -> int:
    """The size of a network's thread pool when `workers` threads call it at once, each lending its own."""
    return max(1, core_count() - workers + 1)


def map_ahead(
    work: Callable[[T], R], items: Iterable[T], workers: int | None = None, per_worker: int = 2
) -> Generator[R, None, None]:
    """`map` in threads, in order, and only `per_worker` items ahead for each, so that memory stays flat.

    If `items` fails, the work already taken from it is still finished and yielded first.
    """
    workers = workers or worker_count()
    pending: deque[Future[R]] = deque()
    source, failure = iter(items), None
    with ThreadPoolExecutor(workers) as pool:
        try:
            while True:
                try:
                    pending.append(pool.submit(work, next(source)))
                except StopIteration:
                    break
                except Exception as error:
                    failure = error
                    break
                if len(pending) > per_worker * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
    if failure:
        raise failure
