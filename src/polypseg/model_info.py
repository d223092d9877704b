"""Where a model's weights are, and what travels with them."""

import json
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from polypseg.errors import UsageError

FORMAT_VERSION = 3
METADATA_KEY = "polypseg"
DEFAULT_MODEL, WATCHING_MODEL = "accurate", "fast"
SHIPPED = (DEFAULT_MODEL, WATCHING_MODEL)
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

ModelSource = str | PathLike[str]


def locate_model(model: ModelSource, in_run: str = "model.onnx") -> Path:
    """The file of a shipped name, a run folder or a file path."""
    if isinstance(model, str) and model in SHIPPED:
        return Path(__file__).parent / "weights" / f"{model}.onnx"
    path = Path(model)
    if path.is_dir():
        if not (path / in_run).is_file():
            raise UsageError(
                f"{model} has no {in_run}. If it is an unfinished run, finish it with --resume, or `export` it."
            )
        return path / in_run
    if not path.is_file():
        raise UsageError(f"No model at {model}. Give {', '.join(SHIPPED)}, a run folder or an .onnx file.")
    return path


@dataclass(frozen=True)
class ModelInfo:
    """`mean` and `std` apply to RGB values from 0 to 1. `training_data` counts the frames of each dataset.

    A model from elsewhere has an empty `network`, and a `size` of 0 if it takes images as they are.
    """

    network: dict[str, Any]
    size: int
    crop_to_view: bool
    training_data: dict[str, int]
    terms: str
    mean: tuple[float, ...] = IMAGENET[0]
    std: tuple[float, ...] = IMAGENET[1]
    threshold: float = 0.5
    # Format 1 has neither of these: its scores are mean probabilities, and it keeps every region.
    min_score: float = 0.0
    calibration: tuple[float, ...] | None = None
    # See `datasets.seen_frames`. Empty before format 3.
    seen_frames: str = field(default="", repr=False)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None, source: object) -> Self:
        if text is None:
            raise UsageError(
                f"{source} is not a polypseg model. To predict with an ONNX file from elsewhere, give its size and "
                "normalisation (--size, --normalisation)."
            )
        try:
            fields = json.loads(text)
            if fields.pop("format") > FORMAT_VERSION:
                raise UsageError(f"{source} was saved by a newer polypseg. Upgrade to open it.")
            return cls(**fields | {name: tuple(value) for name, value in fields.items() if isinstance(value, list)})
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UsageError(f"{source} is not a polypseg model, or its description is damaged.") from None
