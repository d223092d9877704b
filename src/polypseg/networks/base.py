"""What every architecture provides."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """Strictly typed, so `true` is no number. JSON's rules let a list stand for a tuple."""
        return cls.model_validate_json(json.dumps(table, default=str), strict=True)


class NetworkSettings(Settings):
    """The `[network]` table of a recipe. Each architecture adds its own keys."""

    architecture: str


class Network(nn.Module):
    """Maps normalised (N, 3, H, W) images to a list of (N, 1, h, w) logit maps; the last is the prediction.

    The constructor takes the settings, the input size and where the backbone's weights come from (see
    `backbones.create`). A pretrained part is called `backbone`, so that it can have its own learning rate.
    """

    settings_type: ClassVar[type[NetworkSettings]]
    # Input sides are multiples of this.
    granule: int = 32

    def forward(self, images: Tensor) -> list[Tensor]:
        raise NotImplementedError
