"""The architectures by name."""

from collections.abc import Mapping
from typing import Any

from polypseg.errors import OwnCodeError, UsageError
from polypseg.networks.attention_unet import AttentionUNet
from polypseg.networks.backbones import RANDOM
from polypseg.networks.base import Network, NetworkSettings
from polypseg.networks.dcrnet import DcrNet
from polypseg.networks.naf_ucanet import NafUcaNet
from polypseg.networks.own import OwnNetwork, OwnSettings
from polypseg.networks.pranet import PraNet
from polypseg.networks.resunet_plus_plus import ResUNetPlusPlus
from polypseg.networks.unet import UNet, UNetPlusPlus
from polypseg.own_code import names_code

NETWORKS: dict[str, type[Network]] = {
    "naf_ucanet": NafUcaNet,
    "dcrnet": DcrNet,
    "pranet": PraNet,
    "unet": UNet,
    "unet_plus_plus": UNetPlusPlus,
    "attention_unet": AttentionUNet,
    "resunet_plus_plus": ResUNetPlusPlus,
}


def parse_settings(table: Mapping[str, Any]) -> NetworkSettings:
    """The typed settings of the architecture that `table` names. This imports nothing."""
    return _network_type(table.get("architecture")).settings_type.from_table(table)


def build(settings: NetworkSettings, size: int, weights: str = RANDOM) -> Network:
    """A new network for `size`×`size` inputs. Settings that come from a file pass `require_named` first."""
    return _network_type(settings.architecture)(settings, size, weights)


def require_named(stored: NetworkSettings, named: NetworkSettings | None, source: object) -> None:
    """Refuse settings from a file that would import code, unless the user's own recipe has `named` the same."""
    if isinstance(stored, OwnSettings) and stored != named:
        raise OwnCodeError(
            f"{source} holds a network of someone's own, {stored.model_dump()}, and polypseg imports no code that a "
            "file names. It predicts on a CPU as it is. To train or export it, give a recipe with that [network] table."
        )


def _network_type(name: object) -> type[Network]:
    if names_code(name):
        return OwnNetwork
    if not isinstance(name, str) or name not in NETWORKS:
        raise UsageError(
            f"network.architecture is {name!r}; choose one of {', '.join(NETWORKS)}, or your own package.module:Class."
        )
    return NETWORKS[name]
