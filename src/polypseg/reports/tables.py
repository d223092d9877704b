"""One table as terminal text, Markdown, CSV or LaTeX, with names kept as plain text in each."""

import re
from collections.abc import Sequence

from polypseg.datasets.spreadsheets import to_csv

Cell = str | int | float | None

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
}


def show(cell: Cell) -> str:
    return "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else " ".join(str(cell).split())


def render(rows: Sequence[Sequence[Cell]], style: str = "text") -> str:
    """`rows` starts with the header. `style` is "text", "markdown", "csv" or "latex"."""
    if style == "csv":
        return to_csv([[round(cell, 6) if isinstance(cell, float) else cell for cell in row] for row in rows]).rstrip()
    cells = [[show(cell) for cell in row] for row in rows]
    if style == "markdown":
        header, *body = ([re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", cell) for cell in row] for row in cells)
        return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
    if style == "latex":
        top, *rest = (" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in cells)
        start = rf"\begin{{tabular}}{{{'l' * len(cells[0])}}}"
        return "\n".join([start, r"\hline", top, r"\hline", *rest, r"\hline", r"\end{tabular}"])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
