"""`polypseg split`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.options import ClassesOption, DataArgument, ExtraRowsOption, GroupsOption, PolypFreeOption
from polypseg.errors import UsageError
from polypseg.terminal import say


def split(
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The list to write.")],
    table: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A published split: a CSV of source, frame and split."),
    ] = None,
    validation: Annotated[
        float, typer.Option("--validation-share", min=0, max=0.5, help="Share held out for validation.")
    ] = 0.2,
    test: Annotated[float, typer.Option("--test-share", min=0, max=0.9, help="Share held out for testing.")] = 0.2,
    seed: int = 0,
    groups: GroupsOption = None,
    extra_rows: ExtraRowsOption = False,
    classes: ClassesOption = None,
    polyp_free: PolypFreeOption = None,
) -> None:
    """Write a CSV list that marks each frame as train, validation or test."""
    from polypseg.datasets.discovery import find_datasets, paired_samples, require_no_problems
    from polypseg.datasets.inspection import inspect, leaks_among
    from polypseg.datasets.listing import drawn_masks_folder, write_listing
    from polypseg.datasets.published_splits import split_by_table
    from polypseg.datasets.splits import draw_splits
    from polypseg.results.reviewed_data import with_reviews

    for path in filter(Path.exists, (out, drawn_masks_folder(out))):
        raise UsageError(f"{path} exists, and a model may depend on its split. Choose another name.")
    samples = paired_samples(find_datasets(with_reviews(data), polyp_free or [], groups, classes or [], extra_rows))
    if table:
        samples = split_by_table(samples, table)
    inspected, problems = inspect(samples)
    require_no_problems(problems + leaks_among(samples, inspected) if table else problems)
    if not table:
        samples = draw_splits(samples, [each.fingerprint for each in inspected], validation, test, seed)
    write_listing(out, samples)
    counts = Counter(sample.split for sample in samples)
    say(f"Wrote {out}: {counts['train']} train, {counts['validation']} validation and {counts['test']} test frames.")
