"""Spreading work over the cores that this process may use."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 8


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count() -> int:
    return min(core_count(), _MOST_WORKERS)


def threads_beside(workers: int) -> int:
    """The size of a network's thread pool when `workers` threads call it at once, each lending its own."""
    return max(1, core_count() - workers + 1)


def map_ahead(work: Callable[[T], R], items: Iterable[T], workers: int | None = None) -> Generator[R, None, None]:
    """`map` in threads, in order, and only a few items ahead, so that memory stays flat.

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
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
    if failure:
        raise failure
