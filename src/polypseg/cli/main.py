"""The `polypseg` program: its commands, and how failures reach the user."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import polypseg
from polypseg.cli.check import check
from polypseg.cli.compare import compare
from polypseg.cli.demo import demo
from polypseg.cli.evaluate import evaluate
from polypseg.cli.export import export
from polypseg.cli.index import index
from polypseg.cli.live import live
from polypseg.cli.predict import predict
from polypseg.cli.review import review
from polypseg.cli.serve import serve
from polypseg.cli.split import split
from polypseg.cli.table import table
from polypseg.cli.train import train
from polypseg.errors import PolypsegError, UsageError
from polypseg.terminal import complain

# Options that take every value up to the next option, which Typer cannot declare.
_GREEDY_OPTIONS = {"--data", "--polyp-free", "--against", "--classes", "--test"}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo, predict, index, evaluate, compare, check, split, train, table, export, serve, review, live):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"polypseg {polypseg.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Outline polyps in colonoscopy images and video."""


def repeat_greedy_options(words: Sequence[str]) -> list[str]:
    """Spell `--data a b` as `--data a --data b`."""
    spelled: list[str] = []
    option = None
    for word in words:
        if word.startswith("-"):
            option = word if word in _GREEDY_OPTIONS else None
        elif option and spelled[-1] != option:
            spelled.append(option)
        spelled.append(word)
    return spelled


def main(words: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not fail in a narrow locale
    try:
        app(repeat_greedy_options(sys.argv[1:] if words is None else words), prog_name="polypseg")
    except PolypsegError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(1)
