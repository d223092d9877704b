"""A results folder under review: taking decisions, and keeping the tables in step with them."""

import json
import logging
import threading
import time
from pathlib import Path

import cv2
import numpy as np
from filelock import Timeout

from polypseg.errors import PolypsegError, UsageError
from polypseg.media.images import encode_png
from polypseg.results.contents import StoredImage, StoredRecording, read_contents
from polypseg.results.decisions import Action, Decisions
from polypseg.results.folder import RECORD, folder_lock
from polypseg.results.inputs import stamp_of
from polypseg.results.review_frames import ReviewedFrames
from polypseg.results.review_items import KEPT, REJECTED, Item, frame_subject, review_of
from polypseg.results.study_tables import write_tables
from polypseg.results.summary import read_summary

_LONGEST_NOTE = 2000


class OutOfDateError(PolypsegError):
    """A decision was made on a state of the folder that has since changed."""


class ReviewDesk:
    """Threads may share it, and other programs may change the folder meanwhile.

    `version` changes with the state, and `latest` is the newest decision that stands.
    """

    def __init__(self, out: Path) -> None:
        self.out, self._decisions, self._turn = out, Decisions(out), threading.RLock()
        self._contents, self._stamp, self.version = read_contents(out), stamp_of(out / RECORD), ""
        self.refresh()
        self._outdated, self._closing = threading.Event(), threading.Event()
        self._outdated.set()  # a killed review may have left the tables behind
        self._writer = threading.Thread(target=self._keep_tables, daemon=True)
        self._writer.start()

    def refresh(self) -> ReviewedFrames:
        """The present state."""
        with self._turn:
            # Every run of `predict` writes the record as it starts and as it ends.
            if (stamp := stamp_of(self.out / RECORD)) != self._stamp:
                self._contents, self._stamp = read_contents(self.out), stamp
            if (version := f"{self._decisions.changes()} {stamp}") != self.version:
                standing = self._decisions.standing()
                review, self.latest = review_of(self._contents, standing), standing[-1].id if standing else None
                self._state, self.version = ReviewedFrames(self._contents, review), version
                self._items = {item.id: item for item in review.items}
            return self._state

    def item(self, key: str) -> Item:
        self.refresh()
        if key not in self._items:
            raise OutOfDateError("The results have changed since this page was loaded.")
        return self._items[key]

    def source(self, place: str, is_image: bool) -> StoredImage | StoredRecording:
        contents = self.refresh().contents
        stored = contents.images.get(place) if is_image else contents.recordings.get(place)
        if not stored:
            raise OutOfDateError(f"The folder no longer has {place}.")
        return stored

    def decide(self, key: str, action: Action, value: str, last_seen: int) -> None:
        """`last_seen` is the item's newest decision that the reviewer knew of, or 0."""
        with self._turn:
            item = self.item(key)
            if max((each.id for each in item.decisions), default=0) > last_seen:
                raise OutOfDateError("That was just decided in another window, so your change was not saved.")
            if item.finding and item.finding not in read_summary(self.out / item.place).polyps:
                raise OutOfDateError("A run of predict is changing this recording. Try again when it has ended.")
            self._require_sensible(item, action, value)
            head = self.item(item.merged_into) if item.merged_into and action == "status" else item
            self._decisions.add(head.subject, action, value)
            self._outdated.set()

    def correct(self, stored: StoredImage | StoredRecording, frame: int, mask: np.ndarray) -> None:
        """Store a frame's whole boolean `mask`."""
        with self._turn:
            state = self.refresh()
            count, parts = cv2.connectedComponents(mask.view(np.uint8))
            on_findings = set(np.unique(parts[state.models_mask(stored, frame, mask.shape)])) - {0}
            time = state.times(stored)[frame] if isinstance(stored, StoredRecording) else 0.0
            about = {"time": time, "empty": count == 1, "missed": len(on_findings) < count - 1}
            self._decisions.add(frame_subject(stored, frame), "outline", json.dumps(about), encode_png(mask))
            self._outdated.set()

    def undo(self, decision: int) -> None:
        self._decisions.undo(decision)
        self._outdated.set()

    def close(self) -> None:
        self._closing.set()
        self._outdated.set()
        self._writer.join()

    def _require_sensible(self, item: Item, action: Action, value: str) -> None:
        if (item.kind == "changed") != (action == "dismiss") or action == "outline":
            raise UsageError("A changed decision can only be dismissed or undone, and nothing else can be dismissed.")
        if action == "status" and value not in (KEPT, REJECTED):
            raise UsageError(f"A status is {KEPT} or {REJECTED}.")
        if (
            action == "status"
            and value == REJECTED
            and item.kind == "image"
            and item.score is None
            and not item.correction
        ):
            raise UsageError("This image has no outline to reject. Keep it as polyp-free, or draw what was missed.")
        if action == "note" and len(value) > _LONGEST_NOTE:
            raise UsageError(f"A note has at most {_LONGEST_NOTE} characters.")
        if action == "merge":
            other = self.item(value)
            of_one_recording = other.place == item.place and {item.kind, other.kind} <= {"finding", "drawn"}
            if not of_one_recording or (other.merged_into or other.id) == (item.merged_into or item.id):
                raise UsageError("Only two separate findings of one recording can be merged.")

    def _keep_tables(self) -> None:
        """Off the reviewer's path, since a large study's tables take a while."""
        last = False
        while not last and self._outdated.wait():
            last, began = self._closing.is_set(), time.monotonic()
            self._outdated.clear()
            try:
                with folder_lock(self.out).acquire(blocking=False):
                    write_tables(self.refresh().contents)
            except Timeout:  # the run that has the folder may have read the decisions already
                self._outdated.set()
            except (PolypsegError, OSError) as error:  # such as a table that is open in Excel
                logging.getLogger("polypseg").warning("%s The decisions are saved, and the tables will follow.", error)
                self._closing.wait(5)
                self._outdated.set()
            # Writing slows the page's requests, so it gets at most a fifth of the time.
            self._closing.wait(max(0.3, 4 * (time.monotonic() - began)))
