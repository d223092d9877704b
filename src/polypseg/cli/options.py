"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


DATA_HELP = "Folders of images and masks; COCO, CVAT or YOLO exports; CSV lists."
MODEL_HELP = "accurate, fast, a run folder, an .onnx file or your own module:function."

DeviceOption = Annotated[Device, typer.Option(help="auto takes a GPU when there is one.")]
ThresholdOption = Annotated[
    float | None, typer.Option(help="Probability above which a pixel is polyp. Default: the model's own.")
]
MinScoreOption = Annotated[
    float | None,
    typer.Option(help="Lowest score kept: lower misses less, higher gives fewer false alarms. Default: the model's."),
]
SizeOption = Annotated[int | None, typer.Option(help="For a model from elsewhere: the side of its square input.")]
NormalisationOption = Annotated[
    str | None, typer.Option(help="For a model from elsewhere: imagenet, 0-1, 0-255, or R,G,B/R,G,B means/deviations.")
]
LogitsOption = Annotated[bool, typer.Option("--logits", help="A model from elsewhere gives logits, not probabilities.")]
PolypFreeOption = Annotated[
    list[Path] | None, typer.Option(metavar="DIR...", help="Folders of frames without a polyp; they need no masks.")
]
DataArgument = Annotated[list[Path], typer.Argument(metavar="DATA...", help=DATA_HELP)]
DataOption = Annotated[list[Path], typer.Option(metavar="DATA...", help=DATA_HELP)]
GroupsOption = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, help="A CSV of frame and group; a group is never split."),
]
ExtraRowsOption = Annotated[
    bool, typer.Option("--allow-extra-rows", help="The --groups table also lists frames that are not in the data.")
]
ClassesOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME,...", help="The classes that are polyps; for mask files, the values that are."),
]
ChangesOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe; may be repeated.")
]
