"""U-Net (Ronneberger et al., 2015) and UNet++ (Zhou et al., 2018), with segmentation-models-pytorch's decoders.

Departure: the encoder is a timm backbone, as is usual today, and UNet++ has one output.
"""

from torch import Tensor, nn

from polypseg.networks.backbones import StagedBackbone
from polypseg.networks.base import Network, NetworkSettings

_WIDTHS = (256, 128, 64, 32, 16)


class UNetSettings(NetworkSettings):
    backbone: str = "resnet34.a1_in1k"


class UNet(Network):
    settings_type = UNetSettings
    nested = False

    def __init__(self, settings: UNetSettings, size: int, weights: str) -> None:
        # The library takes a second to import, and only these two networks need it.
        from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
        from segmentation_models_pytorch.decoders.unetplusplus.decoder import UnetPlusPlusDecoder

        super().__init__()
        self.backbone = StagedBackbone(settings.backbone, weights, size, 5)
        self.decoder = (UnetPlusPlusDecoder if self.nested else UnetDecoder)([3, *self.backbone.channels], _WIDTHS)
        self.head = nn.Conv2d(_WIDTHS[-1], 1, 3, padding=1)

    def forward(self, images: Tensor) -> list[Tensor]:
        return [self.head(self.decoder([images, *self.backbone(images)]))]


class UNetPlusPlus(UNet):
    nested = True
