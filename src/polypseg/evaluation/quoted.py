"""Published figures, to stand beside measured ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from polypseg.datasets.spreadsheets import read_rows
from polypseg.errors import UsageError

QuotedSource = str | PathLike[str] | Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Quoted:
    method: str
    protocol: str
    values: dict[str, float]


def read_quoted(source: QuotedSource, datasets: Sequence[str], metric: str) -> list[Quoted]:
    """From a CSV file with the columns method, protocol and one per dataset, or from such cells by method."""
    if isinstance(source, Mapping):
        rows = [(f"The quoted {method}", {**cells, "method": method}) for method, cells in source.items()]
    else:
        columns = {name: (name.lower().replace(" ", "_"),) for name in ("method", "protocol", *datasets)}
        rows = [(f"{source}, line {line},", cells) for line, cells in read_rows(Path(source), columns, required=2)]
    quoted = []
    for where, cells in rows:
        given = {name: cells[name] for name in datasets if cells.get(name) not in (None, "", "-")}
        if not (given and cells.get("protocol")):
            raise UsageError(f"{where} needs a protocol, and a figure for one of {', '.join(datasets)}.")
        values = {name: _figure(cell, metric, where) for name, cell in given.items()}
        quoted.append(Quoted(cells["method"], cells["protocol"], values))
    return quoted


def _figure(cell: Any, metric: str, where: str) -> float:
    try:
        value = float(str(cell).replace(",", "."))
    except ValueError:
        raise UsageError(f"{where} has {cell!r}, which is no number.") from None
    if not 0 <= value <= 1 and metric != "hd95":
        raise UsageError(f"{where} has {cell}. Give {metric} from 0 to 1, not in per cent.")
    return value
