"""A reviewed results folder as labelled data. Only what a person has decided on counts."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from polypseg.datasets.discovery import DataSource, as_paths
from polypseg.datasets.listing import write_listing
from polypseg.datasets.samples import Sample
from polypseg.errors import UsageError
from polypseg.files import absolute, write_whole
from polypseg.media.images import encode_jpeg, encode_png
from polypseg.media.view import find_view, without_surround
from polypseg.results.contents import StoredImage, StoredRecording, read_contents
from polypseg.results.decisions import Decisions
from polypseg.results.folder import RECORD, locked
from polypseg.results.review_frames import ReviewedFrames, require_unchanged
from polypseg.results.review_items import KEPT, REJECTED, UNREVIEWED, Item, review_of

_CLEAN_FRAMES, _CLEAN_SPACING = 5, 0.5
# A polyp is usually in view a little before its first outline, and after its last.
_IN_VIEW_SECONDS = 1.0


def with_reviews(data: DataSource) -> list[Path]:
    """The paths, with each results folder replaced by a list of its reviewed frames."""
    return [_export(absolute(path)) if (path / RECORD).is_file() else path for path in as_paths(data)]


def _export(out: Path) -> Path:
    """Into a folder named after the labels' state, so that new decisions never disturb a run that reads the old."""
    contents = read_contents(out)
    pictures = ReviewedFrames(contents, review_of(contents, Decisions(out).standing()))
    items = pictures.review.items
    sources = [(each.source, each.stamp) for each in contents.images.values()]
    state = repr([items, pictures.review.corrections, sources]).encode(errors="replace")
    folder = out / "reviewed" / hashlib.sha256(state).hexdigest()[:12]
    listing = folder / f"{out.name}.csv"
    images = [item for item in items if item.kind == "image" and item.status != UNREVIEWED]
    for image in (contents.images[item.place] for item in images):
        require_unchanged(image.source, image.stamp, image.sha256)
    with locked(out / "reviewed"):
        if not listing.exists():
            by_place = defaultdict(list)
            for item in items:
                by_place[item.place].append(item)
            samples = [_image_sample(item, contents.images[item.place], pictures, folder) for item in images]
            for recording in contents.recordings.values():
                samples += _frame_samples(recording, by_place[recording.folder], pictures, folder)
            if not samples:
                shutil.rmtree(folder, ignore_errors=True)
                raise UsageError(f"Nothing in {out} is reviewed, so it has no labels. Run `polypseg review {out}`.")
            write_listing(listing, samples)
    return listing


def _image_sample(item: Item, image: StoredImage, pictures: ReviewedFrames, folder: Path) -> Sample:
    mask = None if item.status == REJECTED else _saved(pictures.mask(image, 0, ()), folder / f"masks/{item.id}.png")
    return Sample("", "", Path(image.source), mask, _group(str(Path(image.label).parent)))


def _frame_samples(
    recording: StoredRecording, items: list[Item], pictures: ReviewedFrames, folder: Path
) -> Iterator[Sample]:
    items = [item for item in items if item.kind != "image"]
    corrections = pictures.review.corrections.get(recording.folder, {})
    if not corrections and all(item.status == UNREVIEWED for item in items):
        return
    unsure = [item for item in items if item.status == UNREVIEWED or (item.kind == "changed" and item.status == KEPT)]
    standing = [item for item in items if item.status != REJECTED]
    drawn = [each.time for each in corrections.values() if not each.empty]
    times, wanted = pictures.times(recording), set(corrections)
    for item in items:
        if item.kind == "drawn" and item.status == REJECTED:
            wanted.discard(item.frame)
        # Of a kept finding, the reviewer has seen one outline at rest.
        elif item.kind == "finding" and item.status == KEPT and not _any_in_view(unsure, times[item.frame]):
            wanted.add(item.frame)
        elif item.kind == "finding" and item.status == REJECTED:
            clean = {
                frame: time
                for frame, time in times.items()
                if item.first_time <= time <= item.last_time
                and not _any_in_view(standing, time)
                and all(abs(time - each) > _IN_VIEW_SECONDS for each in drawn)
            }
            wanted.update(_spread(clean, item.frame))

    for frame, image in pictures.frames(recording, list(wanted)):
        # The view alone, since the surround may hold the patient's name.
        view, name = find_view(image).slices, f"{recording.folder}/{frame:06d}"
        write_whole(folder / f"images/{name}.jpg", encode_jpeg(without_surround(image[view]), 95))
        mask = _saved(pictures.mask(recording, frame, image.shape)[view], folder / f"masks/{name}.png")
        yield Sample("", "", folder / f"images/{name}.jpg", mask, _group(recording.folder))


def _any_in_view(items: list[Item], time: float) -> bool:
    return any(item.first_time - _IN_VIEW_SECONDS <= time <= item.last_time + _IN_VIEW_SECONDS for item in items)


def _spread(times: dict[int, float], best: int) -> list[int]:
    """A few frames that are not all alike, starting from the best."""
    chosen: list[int] = []
    for frame in sorted(times, key=lambda frame: abs(frame - best)):
        if len(chosen) < _CLEAN_FRAMES and all(abs(times[frame] - times[each]) >= _CLEAN_SPACING for each in chosen):
            chosen.append(frame)
    return chosen


def _saved(mask: np.ndarray, path: Path) -> Path | None:
    """None for an empty mask, which declares its frame polyp-free."""
    if not mask.any():
        return None
    write_whole(path, encode_png(mask))
    return path


def _group(folder: str) -> str | None:
    return None if folder == "." else folder
