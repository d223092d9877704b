"""A user's own network, which a recipe names as `package.module:Class`."""

from pydantic import ConfigDict
from torch import Tensor, nn

from polypseg.errors import UsageError
from polypseg.networks.base import Network, NetworkSettings
from polypseg.own_code import import_named


class OwnSettings(NetworkSettings):
    """Every further key is an argument for the class."""

    model_config = ConfigDict(extra="allow")


class OwnNetwork(Network):
    """The module maps normalised images to (N, 1, h, w) logits, or a list of such maps with the final one last."""

    settings_type = OwnSettings

    def __init__(self, settings: OwnSettings, size: int, weights: str) -> None:
        super().__init__()
        self.name, make = settings.architecture, import_named(settings.architecture)
        try:
            self.body = make(**settings.model_extra or {})
        except TypeError as error:
            raise UsageError(f"{self.name} does not take the keys of [network]: {error}.") from None
        if not isinstance(self.body, nn.Module):
            raise UsageError(f"{self.name} must give a torch.nn.Module, not a {type(self.body).__name__}.")
        self.granule = getattr(self.body, "granule", 1)

    def forward(self, images: Tensor) -> list[Tensor]:
        output = self.body(images)
        maps = list(output) if isinstance(output, list | tuple) else [output]
        for each in maps:
            if not isinstance(each, Tensor) or each.ndim != 4 or each.shape[1] != 1:
                gave = tuple(each.shape) if isinstance(each, Tensor) else f"a {type(each).__name__}"
                raise UsageError(f"{self.name} must return logits of the shape (N, 1, h, w), and gave {gave}.")
        return maps
