"""Averaging weights, over the steps of a run or over two stages, which evens out the noise of each."""

from timm.utils import ModelEmaV3

from polypseg.errors import UsageError
from polypseg.networks.model import Model


class RunningAverage:
    """A copy of a model that follows it, reaching back over about the latest `share` of the steps so far."""

    def __init__(self, model: Model, share: float) -> None:
        self._average = ModelEmaV3(model, decay=1.0, use_warmup=True, warmup_gamma=1 / share, warmup_power=1.0)
        self.model: Model = self._average.module

    def update(self, model: Model, step: int) -> None:
        self._average.update(model, step)


def average_into(model: Model, other: Model) -> None:
    """Move `model` halfway to `other`, in place. It keeps its own info."""
    if (model.info.network, model.info.size) != (other.info.network, other.info.size):
        raise UsageError("Only models of one network and size can be averaged, such as a run and its --from.")
    theirs = other.network.state_dict()
    model.network.load_state_dict(
        {name: (ours + theirs[name]) / 2 for name, ours in model.network.state_dict().items()}
    )
