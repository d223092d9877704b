"""`polypseg.check`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from PIL import Image

from polypseg.datasets.check import Check, assess
from polypseg.datasets.discovery import DataSource, as_paths, find_datasets, problems_of
from polypseg.datasets.inspection import inspect, leaks_among
from polypseg.files import require_output_file
from polypseg.reports.pictures import contact_sheet, require_picture_name, save_picture
from polypseg.results.reviewed_data import with_reviews
from polypseg.terminal import progress_bars


def check(
    data: DataSource,
    *,
    against: DataSource = (),
    polyp_free: DataSource = (),
    groups: str | PathLike[str] | None = None,
    classes: Sequence[str] = (),
    extra_rows: bool = False,
    sheet: str | PathLike[str] | None = None,
    json: str | PathLike[str] | None = None,
) -> Check:
    """What `data` holds and what is wrong with it, and which of its frames are also in `against`.

    `sheet` names a picture of some frames with their outlines, and `json` a file for the whole report.
    """
    if sheet:
        require_picture_name(Path(sheet))
    ours = find_datasets(with_reviews(data), polyp_free, groups, classes, extra_rows)
    theirs = find_datasets(with_reviews(against), classes=None) if against else []
    samples, others = ([sample for dataset in side for sample in dataset.samples] for side in (ours, theirs))
    files = [file for sample in samples + others for file in (sample.image, sample.mask) if isinstance(file, Path)]
    for path in filter(None, (json, sheet)):
        require_output_file(Path(path), [*as_paths(data), *files])
    with progress_bars() as progress:
        task = progress.add_task("Checking", total=len(samples) + len(others))
        inspected, unreadable = inspect(samples, lambda: progress.advance(task))
        other_frames, other_unreadable = inspect(others, lambda: progress.advance(task))
    problems = problems_of(ours + theirs) + unreadable + other_unreadable + leaks_among(samples, inspected)
    report = assess(inspected, problems, other_frames)
    if json:
        report.save(json)
    if sheet and inspected:
        save_picture(Path(sheet), Image.fromarray(contact_sheet([each.sample for each in inspected])))
    return report
