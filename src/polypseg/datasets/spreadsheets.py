"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from polypseg.errors import UsageError
from polypseg.files import read_text
from polypseg.tables import FORMULA_STARTS


class MissingColumnsError(UsageError):
    """No row of a table is the header that was expected."""


def read_rows(path: Path, columns: Mapping[str, Sequence[str]], required: int) -> list[tuple[int, dict[str, str]]]:
    """(line number, cells) for each row under the header, which may have a title above it.

    `columns` gives the headings that each column may have; the first `required` columns must be there.
    """
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise UsageError(f"{path}, line {reader.line_num}: {error}.") from None
        for start, (_, header) in enumerate(rows):
            places = _places(header, columns, path)
            if all(name in places for name in list(columns)[:required]):
                return [
                    (line, {name: _cell(cells, places.get(name)) for name in columns})
                    for line, cells in rows[start + 1 :]
                    if any(cells) and cells != header
                ]
    raise MissingColumnsError(f"{path} needs a header row with the columns {' and '.join(list(columns)[:required])}.")


def _places(header: list[str], columns: Mapping[str, Sequence[str]], path: Path) -> dict[str, int]:
    headings = [cell.lower().replace(" ", "_") for cell in header]
    places = {}
    for name, choices in columns.items():
        heading = next((choice for choice in choices if choice in headings), None)
        if heading is not None:
            if headings.count(heading) > 1:
                raise UsageError(f"{path} has two columns called {heading}.")
            places[name] = headings.index(heading)
    return places


def _cell(cells: list[str], place: int | None) -> str:
    text = cells[place] if place is not None and place < len(cells) else ""
    return text[1:] if text[:1] == "'" and text[1:].startswith(FORMULA_STARTS) else text
