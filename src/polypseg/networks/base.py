"""What every architecture provides."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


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
