"""What there is to review, with the decisions that apply to it.

A decision names its subject by the source's bytes and the outline's extent, not by a number. So it follows a finding
that is only renumbered, and shows as "changed" once nothing fits it.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from polypseg.results.contents import Contents, StoredImage, StoredRecording
from polypseg.results.decisions import Decision
from polypseg.results.summary import StoredFinding
from polypseg.times import clock

UNREVIEWED, KEPT, REJECTED = "unreviewed", "kept", "rejected"


@dataclass
class Item:
    """A "finding", a polyp that the reviewer has "drawn" in a recording, an "image", or a "changed" decision.

    `place` is a recording's folder or an image's name. `frame` shows it best. `merged_into` is another item's id.
    `changed` tells of earlier decisions that no longer fit, and `correction` is the decision that has its new mask.
    """

    subject: str
    kind: Literal["finding", "drawn", "image", "changed"]
    place: str
    label: str
    number: int = 0
    frame: int = 0
    first_time: float = 0.0
    last_time: float = 0.0
    score: float | None = None
    status: str = UNREVIEWED
    note: str = ""
    merged_into: str | None = None
    changed: str = ""
    correction: int | None = None
    decisions: list[Decision] = field(default_factory=list)
    finding: StoredFinding | None = None

    @cached_property
    def id(self) -> str:
        return _id_of(self.subject)


@dataclass(frozen=True)
class Correction:
    """A frame's whole mask, as the reviewer left it. `missed` means that it has a polyp that the model did not."""

    decision: Decision
    time: float
    empty: bool
    missed: bool


@dataclass(frozen=True)
class Review:
    """`corrections` go by place and frame; an image's frame is 0."""

    items: list[Item]
    corrections: dict[str, dict[int, Correction]]


def frame_subject(stored: StoredRecording | StoredImage, frame: int) -> str:
    return json.dumps(_source(stored) | {"frame": frame})


def review_of(contents: Contents, decisions: Sequence[Decision]) -> Review:
    by_subject = defaultdict(list)
    for decision in decisions:
        by_subject[decision.subject].append(decision)
    corrections, drawn_on = _corrections(contents, decisions)
    items = [
        item for each in contents.recordings.values() for item in _findings(each, corrections.get(each.folder, {}))
    ]
    items += map(_image, contents.images.values())
    for item in items:
        outlines = drawn_on.pop((item.kind == "image", item.place, item.frame), [])
        own = by_subject.pop(item.subject, [])
        _apply(item, sorted({*own, *outlines}, key=lambda decision: decision.id))
    _settle_merges(items)

    current = {frame.decision.subject for frames in corrections.values() for frame in frames.values()}
    lost = [_changed(subject, own) for subject, own in by_subject.items() if subject not in current]
    changed = [item for item in lost if item.decisions[-1].action != "dismiss"]
    _tell_of(changed, items)
    return Review(changed + items, corrections)


def _id_of(subject: str) -> str:
    return hashlib.sha256(subject.encode()).hexdigest()[:16]


def _source(stored: StoredRecording | StoredImage) -> dict[str, object]:
    if isinstance(stored, StoredImage):
        return {"image": stored.name, "sha256": stored.sha256}
    return {"recording": stored.folder, "sha256": stored.summary.sha256}


def _corrections(
    contents: Contents, decisions: Sequence[Decision]
) -> tuple[dict[str, dict[int, Correction]], dict[tuple[bool, str, int], list[Decision]]]:
    """The latest of each frame of a recording or image whose bytes are unchanged, and all of each."""
    latest: dict[str, dict[int, Correction]] = defaultdict(dict)
    every = defaultdict(list)
    for decision in (each for each in decisions if each.action == "outline"):
        about = json.loads(decision.subject)
        stored = contents.images.get(about.get("image")) or contents.recordings.get(about.get("recording"))
        if stored and frame_subject(stored, about["frame"]) == decision.subject:
            place = place_key(stored)
            latest[place][about["frame"]] = Correction(decision, **json.loads(decision.value))
            every["image" in about, about.get("image") or place, about["frame"]].append(decision)
    return dict(latest), every


def place_key(stored: StoredRecording | StoredImage) -> str:
    """An image and a recording may have one name, but a folder's never starts with a slash."""
    return f"/{stored.name}" if isinstance(stored, StoredImage) else stored.folder


def _findings(recording: StoredRecording, corrections: dict[int, Correction]) -> list[Item]:
    items, where = [], (recording.folder, recording.label)
    for each in recording.summary.polyps:
        times = each.first_time, each.last_time
        subject = json.dumps(_source(recording) | {"times": times, "frames": each.frames, "box": each.box})
        items.append(
            Item(subject, "finding", *where, each.track, each.best_frame, *times, each.peak_score, finding=each)
        )
    number = max((item.number for item in items), default=0)
    for frame, correction in corrections.items():
        if correction.missed:
            number, times = number + 1, (correction.time, correction.time)
            items.append(Item(frame_subject(recording, frame), "drawn", *where, number, frame, *times, status=KEPT))
    return sorted(items, key=lambda item: item.first_time)


def _image(image: StoredImage) -> Item:
    subject = json.dumps(_source(image) | {"polyps": image.shapes})
    return Item(subject, "image", image.name, image.label, score=max(image.scores, default=None))


def _apply(item: Item, decisions: list[Decision]) -> None:
    item.decisions = decisions
    for decision in decisions:
        if decision.action == "status":
            item.status = decision.value
        elif decision.action == "note":
            item.note = decision.value
        elif decision.action == "merge":
            item.merged_into = decision.value
        elif decision.action == "outline":
            item.correction = decision.id
            if item.kind == "image":  # drawing it is a verdict on it
                item.status = REJECTED if json.loads(decision.value)["empty"] and item.score is not None else KEPT


def _settle_merges(items: list[Item]) -> None:
    """Point each merged item at the head of its chain, whose status it shares."""
    by_id = {item.id: item for item in items} if any(item.merged_into for item in items) else {}
    for item in by_id.values():
        if item.merged_into and item.merged_into not in by_id:
            item.merged_into, item.changed = None, "It was merged with a finding that has since changed."
    for item in by_id.values():
        head, passed = item, {item.id}
        while head.merged_into and head.merged_into not in passed:
            passed.add(head.merged_into)
            head = by_id[head.merged_into]
        item.merged_into = None if head is item else head.id
        item.status = head.status


def _changed(subject: str, decisions: list[Decision]) -> Item:
    about = json.loads(subject)
    place = about.get("image") or about["recording"]
    item = Item(subject, "changed", place, place)
    item.first_time, item.last_time = about.get("times", (0.0, 0.0))
    _apply(item, decisions)
    what = (
        f"The finding from {clock(item.first_time)} to {clock(item.last_time)}" if "times" in about else "Its outline"
    )
    verdict = "merged" if item.merged_into else "corrected" if item.correction else item.status
    note = f', with the note "{item.note}"' if item.note else ""
    item.changed, item.merged_into = f"{what} was {verdict}{note}, and has since changed.", None
    return item


def _tell_of(changed: list[Item], items: list[Item]) -> None:
    """Show each changed decision also on what has taken its subject's place."""
    by_place = defaultdict(list)
    for old in changed:
        by_place[old.place].append(old)
    for item in items:
        earlier = by_place.get(item.place, ())
        notes = [
            old.changed for old in earlier if old.first_time <= item.last_time and item.first_time <= old.last_time
        ]
        item.changed = " ".join(filter(None, [item.changed, *notes]))
