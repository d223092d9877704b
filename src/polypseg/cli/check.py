"""`polypseg check`."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from polypseg.cli.options import ClassesOption, DataArgument, ExtraRowsOption, GroupsOption, PolypFreeOption
from polypseg.cli.terminal import counted, printable, progress_bars
from polypseg.errors import UsageError, name_some


def check(
    data: DataArgument,
    against: Annotated[
        list[Path] | None, typer.Option(metavar="DATA...", help="Other data in which to look for the same frames.")
    ] = None,
    polyp_free: PolypFreeOption = None,
    groups: GroupsOption = None,
    extra_rows: ExtraRowsOption = False,
    classes: ClassesOption = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the whole report, with every name.")] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE.jpg", help="Write a contact sheet with the outlines.")
    ] = None,
) -> None:
    """Report what a dataset holds and what is wrong with it. Changes nothing."""
    from polypseg.datasets.check import check as assess
    from polypseg.datasets.discovery import find_datasets, problems_of
    from polypseg.datasets.inspection import inspect, leaks_among
    from polypseg.files import require_output_file, write_whole

    if sheet and sheet.suffix.lower() not in {".jpg", ".jpeg", ".png"}:
        raise UsageError("--sheet takes a name that ends in .jpg or .png.")
    ours = find_datasets(data, polyp_free or [], groups, classes or [], extra_rows)
    theirs = find_datasets(against, classes=None) if against else []
    samples, others = ([sample for dataset in side for sample in dataset.samples] for side in (ours, theirs))
    files = [file for sample in samples + others for file in (sample.image, sample.mask) if isinstance(file, Path)]
    for path in (json_file, sheet):
        require_output_file(path, [*data, *files])
    with progress_bars() as progress:
        task = progress.add_task("Checking", total=len(samples) + len(others))
        inspected, unreadable = inspect(samples, lambda: progress.advance(task))
        other_frames, other_unreadable = inspect(others, lambda: progress.advance(task))
    problems = problems_of(ours + theirs) + unreadable + other_unreadable + leaks_among(samples, inspected)
    report = assess(inspected, problems, other_frames)

    lines = describe_report(report) + (_describe_overlap(report) if against else [])
    lines += [f"Problem: {problem}" for problem in report["problems"]] or ["No problems found."]
    print(printable("\n".join(lines)))
    if json_file:
        write_whole(json_file, json.dumps(report, indent=1))
    if sheet and inspected:
        from PIL import Image

        from polypseg.files import replacing
        from polypseg.reports.pictures import contact_sheet

        with replacing(sheet) as partial:
            Image.fromarray(contact_sheet([each.sample for each in inspected])).save(partial, quality=90)
    if report["problems"]:
        raise typer.Exit(1)


def describe_report(report: Mapping[str, Any]) -> list[str]:
    def tally(counts: Mapping[str, int]) -> str:
        return "; ".join(f"{count} {name}" for name, count in counts.items())

    lines = []
    for name, each in report["datasets"].items():
        lines.append(
            f"{name}: {counted(each['frames'], 'pair')}, {each['distinct']} distinct, "
            f"{counted(each['empty_masks'], 'empty mask')}, {counted(each['groups'], 'group')}"
        )
        for title, key in (("Masks", "encodings"), ("Polyps", "polyp_sizes"), ("Splits", "splits")):
            if any(each[key].values()):
                lines.append(f"  {title}: {tally(each[key])}")
    for title, key in (("Exact duplicates", "exact_duplicates"), ("Near duplicates", "near_duplicates")):
        if sets := report[key]:
            examples = name_some((f"({name_some(members, 3)})" for members in sets), 2)
            lines.append(f"{title}: {sum(map(len, sets))} frames in {counted(len(sets), 'set')}: {examples}")
    return lines + [f"Warning: {warning}" for warning in report["warnings"]]


def _describe_overlap(report: Mapping[str, Any]) -> list[str]:
    counts = Counter((row["dataset"], row["match_dataset"]) for row in report["against"])
    exact = Counter((row["dataset"], row["match_dataset"]) for row in report["against"] if row["exact"])
    return [
        f"{count} of {report['datasets'][ours]['frames']} frames of {ours} are also in {theirs}: "
        f"{exact[ours, theirs]} exact and {count - exact[ours, theirs]} near duplicates."
        for (ours, theirs), count in counts.items()
    ] or ["No frame is also in the --against data."]
