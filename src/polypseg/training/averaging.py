"""Averaging the weights of two stages of one training, which evens out the noise of each."""

from polypseg.errors import UsageError
from polypseg.networks.model import Model


def average_into(model: Model, other: Model) -> None:
    """Move `model` halfway to `other`, in place. It keeps its own info."""
    if (model.info.network, model.info.size) != (other.info.network, other.info.size):
        raise UsageError("Only models of one network and size can be averaged, such as a run and its --from.")
    theirs = other.network.state_dict()
    model.network.load_state_dict(
        {name: (ours + theirs[name]) / 2 for name, ours in model.network.state_dict().items()}
    )
