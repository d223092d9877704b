"""One table as terminal text, Markdown, CSV, HTML or LaTeX, with names kept as plain text in each."""

import csv
import html
import io
import re
from collections.abc import Callable, Sequence

from polypseg.errors import UsageError

Cell = str | int | float | None
Rows = Sequence[Sequence[Cell]]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # at the start of a row, they would join the line break before it
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
}


class Bold(str):
    """A cell that stands out, in the styles that can show it."""


def show(cell: Cell) -> str:
    return "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else " ".join(str(cell).split())


def render(rows: Rows, style: str = "text", notes: Sequence[str] = ()) -> str:
    """`rows` starts with the header. `notes` are sentences that go with the table, in every style but "csv"."""
    styles = {"text": _text, "markdown": _markdown, "latex": _latex, "html": _html}
    if style == "csv":
        return to_csv([[round(cell, 6) if isinstance(cell, float) else cell for cell in row] for row in rows]).rstrip()
    if style not in styles:
        raise UsageError(f"The style is csv, {', '.join(styles)}; not {style!r}.")
    return styles[style](rows, notes)


def to_csv(rows: Sequence[Sequence[object]]) -> str:
    """CSV text in which no text cell can run as a spreadsheet formula."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row]
        for row in rows
    )
    return buffer.getvalue()


def _written(rows: Rows, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [[(bold if isinstance(cell, Bold) else "{}").format(escape(show(cell))) for cell in row] for row in rows]


def _text(rows: Rows, notes: Sequence[str]) -> str:
    cells = _written(rows, str, "{}")
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join([*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells), *notes])


def _markdown(rows: Rows, notes: Sequence[str]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", text)

    header, *body = _written(rows, escape, "**{}**")
    table = "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
    return f"{table}\n\n{escape(' '.join(notes))}" if notes else table


def _latex(rows: Rows, notes: Sequence[str]) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    top, *rest = (" & ".join(row) + r" \\" for row in _written(rows, escape, r"\textbf{{{}}}"))
    start = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    lines = [start, r"\hline", top, r"\hline", *rest, r"\hline", r"\end{tabular}"]
    if notes:
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{escape(' '.join(notes))}}}", *lines, r"\end{table}"]
    return "\n".join(lines)


def _html(rows: Rows, notes: Sequence[str]) -> str:
    header, *body = _written(rows, html.escape, "<b>{}</b>")
    lines = [f"<tr><th>{'</th><th>'.join(header)}</th></tr>"]
    lines += [f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in body]
    return f"<table>{''.join(lines)}</table>" + "".join(f"<p>{html.escape(note)}</p>" for note in notes)
