"""What travels with a model's weights."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from polypseg.errors import UsageError

FORMAT_VERSION = 1
METADATA_KEY = "polypseg"


@dataclass(frozen=True)
class ModelInfo:
    """`mean` and `std` apply to RGB values from 0 to 1. `training_data` counts the frames of each dataset."""

    network: dict[str, Any]
    size: int
    crop_to_view: bool
    training_data: dict[str, int]
    terms: str
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    threshold: float = 0.5

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None, source: object) -> Self:
        if text is None:
            raise UsageError(f"{source} is not a polypseg model. Make one with `polypseg export`.")
        fields = json.loads(text)
        if fields.pop("format") > FORMAT_VERSION:
            raise UsageError(f"{source} was saved by a newer polypseg. Upgrade to open it.")
        return cls(**fields | {"mean": tuple(fields["mean"]), "std": tuple(fields["std"])})
