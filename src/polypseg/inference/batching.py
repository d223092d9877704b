"""Running the frames of several calling threads as one batch, without ever waiting for more to come."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np


class Batcher:
    """Frames that arrive while `run` is busy make up its next batch, of `most` at most."""

    def __init__(self, run: Callable[[Sequence[np.ndarray]], np.ndarray], most: int) -> None:
        self._run, self._most = run, most
        self._waiting: deque[tuple[np.ndarray, Future[np.ndarray]]] = deque()
        self._turn = threading.Condition()
        self._busy = False

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        mine: Future[np.ndarray] = Future()
        self._waiting.append((frame, mine))
        while batch := self._take(mine):
            try:
                for (_, future), answer in zip(batch, self._run([each for each, _ in batch]), strict=True):
                    future.set_result(answer)
            except BaseException as error:  # each caller of the batch raises it
                for _, future in batch:
                    future.set_exception(error)
            with self._turn:
                self._busy = False
                self._turn.notify_all()
        return mine.result()

    def _take(self, mine: Future[np.ndarray]) -> list[tuple[np.ndarray, Future[np.ndarray]]]:
        """The next batch for this thread to run, or none once its own frame is answered."""
        with self._turn:
            self._turn.wait_for(lambda: mine.done() or not self._busy)
            if mine.done():
                return []
            self._busy = True
            return [self._waiting.popleft() for _ in range(min(self._most, len(self._waiting)))]
