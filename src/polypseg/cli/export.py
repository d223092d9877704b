"""`polypseg export`."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from polypseg.errors import UsageError, require_extra
from polypseg.terminal import say

_MOST_FRAMES = 32


def export(
    model: Annotated[str, typer.Argument(help="A run folder or its checkpoint, an .onnx file, accurate or fast.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    compact: Annotated[
        bool, typer.Option(help="Store large matrices in 7 bits and the rest in 16, as the shipped models do.")
    ] = False,
    average_with: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Average the weights with those that the run started from.")
    ] = None,
    recipe: Annotated[str | None, typer.Option(help="For a network of your own: the recipe that names it.")] = None,
    threshold: Annotated[float | None, typer.Option(help="Store this as the model's default threshold.")] = None,
    min_score: Annotated[float | None, typer.Option(help="Store this as the model's default minimum score.")] = None,
    images: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Frames for the parity check. Default: generated ones."),
    ] = None,
) -> None:
    """Write a model as one ONNX file, after checking that it gives the same masks."""
    require_extra("train")
    from polypseg.files import walk
    from polypseg.inference.outline_settings import OutlineSettings
    from polypseg.media.kinds import is_picture
    from polypseg.networks.loading import load_model
    from polypseg.training.averaging import average_into
    from polypseg.training.export import export as write
    from polypseg.training.recipe import own_network
    from polypseg.training.storage import load_for_export

    if out.suffix != ".onnx":
        raise UsageError(f"--out must end in .onnx, and {out} does not.")
    frames = list(islice(walk(images, is_picture), _MOST_FRAMES)) if images else []
    if images and not frames:
        raise UsageError(f"{images} holds no images.")
    named = own_network(recipe) if recipe else None
    loaded = load_for_export(model, named)
    if average_with:
        average_into(loaded, load_model(average_with, named))
    rule = OutlineSettings.of(loaded.info).changed(threshold, min_score)
    loaded.info = replace(loaded.info, threshold=rule.threshold, min_score=rule.min_score)
    difference = write(loaded, out, frames, compacted=compact)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB). It differs from PyTorch by {difference:.4%}.")
