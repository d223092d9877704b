"""`polypseg.compare`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from polypseg.errors import UsageError
from polypseg.evaluation.quoted import QuotedSource
from polypseg.evaluation.scores import Scores, read_scores
from polypseg.reports.comparison import Comparison

Run = Scores | str | PathLike[str]


def compare(
    runs: Mapping[str, Run] | Sequence[Run] | Run, *more: Run, metric: str = "dice", quoted: QuotedSource | None = None
) -> Comparison:
    """Set runs against the first, frame by frame. A run is a result of `evaluate`, or its saved file.

    A mapping names the runs. `quoted` holds published figures: a CSV file, or
    `{"PraNet": {"protocol": "pranet", "Kvasir": 0.898}}`.
    """
    if isinstance(runs, Mapping):
        names, given = [*runs, *_names(more)], [*runs.values(), *more]
    else:
        given = [runs, *more] if isinstance(runs, Scores | str | PathLike) else [*runs, *more]
        names = _names(given)
    if not given:
        raise UsageError("Give some results of evaluate to compare.")
    if len(set(names)) < len(names):
        raise UsageError("A result is given twice, or two have one name. In Python, name them with a dict.")
    scores = (run if isinstance(run, Scores) else read_scores(Path(run)) for run in given)
    return Comparison.of(dict(zip(names, scores, strict=True)), metric, quoted)


def _names(runs: Sequence[Run]) -> list[str]:
    """Files go by their stems, where those tell them apart."""
    short = [run.model if isinstance(run, Scores) else Path(run).stem for run in runs]
    whole = [run.model if isinstance(run, Scores) else str(run) for run in runs]
    return short if len(set(short)) == len(short) else whole
