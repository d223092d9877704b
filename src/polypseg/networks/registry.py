"""The architectures by name."""

from collections.abc import Mapping
from typing import Any

from polypseg.errors import UsageError
from polypseg.networks.attention_unet import AttentionUNet
from polypseg.networks.backbones import RANDOM
from polypseg.networks.base import Network, NetworkSettings
from polypseg.networks.dcrnet import DcrNet
from polypseg.networks.naf_ucanet import NafUcaNet
from polypseg.networks.pranet import PraNet
from polypseg.networks.resunet_plus_plus import ResUNetPlusPlus
from polypseg.networks.unet import UNet, UNetPlusPlus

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
    """The typed settings of the architecture that `table` names."""
    name = table.get("architecture")
    if not isinstance(name, str) or name not in NETWORKS:
        raise UsageError(f"network.architecture is {name!r}; choose one of {', '.join(NETWORKS)}.")
    return NETWORKS[name].settings_type.from_table(table)


def build(settings: NetworkSettings, size: int, weights: str = RANDOM) -> Network:
    """A new network for `size`×`size` inputs."""
    return NETWORKS[settings.architecture](settings, size, weights)
