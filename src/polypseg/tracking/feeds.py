"""Reading ahead in a thread: without loss for files, and newest first for live sources."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Feed(Generic[T]):
    """Holds up to `length` of `items`. When full, the reader waits or, if `lossy`, drops the oldest.

    An error in the reader is raised to the consumer after the items that came before it.
    """

    def __init__(self, items: Iterable[T], length: int, lossy: bool = False) -> None:
        self._queue: deque[T] = deque(maxlen=length)
        self._changed = threading.Condition()
        self._ended = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._read, args=(items, lossy), daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[T]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._ended)
                if not self._queue:
                    break
                item = self._queue.popleft()
                self._changed.notify_all()
            yield item
        if self._error:
            raise self._error

    def close(self) -> None:
        """Stop the reader and wait for it, so that its source can be closed safely."""
        self._end()
        self._thread.join()

    def _read(self, items: Iterable[T], lossy: bool) -> None:
        try:
            for item in items:
                with self._changed:
                    self._changed.wait_for(lambda: lossy or self._ended or len(self._queue) != self._queue.maxlen)
                    if self._ended:
                        return
                    self._queue.append(item)
                    self._changed.notify_all()
        except Exception as error:
            self._error = error
        finally:
            self._end()

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()
