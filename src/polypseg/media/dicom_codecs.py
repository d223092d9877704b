"""A pydicom decoding plugin that uses imagecodecs, so that every JPEG family is read after a plain install."""

from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

PLUGIN = "polypseg"
SYNTAXES = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes} - {
    uid.JPEG2000MC,
    uid.JPEG2000MCLossless,
}
# pydicom looks for these two names in a plugin's module.
DECODER_DEPENDENCIES = dict.fromkeys(SYNTAXES, ("imagecodecs",))
_ADOBE_MARKER = b"\xff\xee\x00\x0eAdobe"


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def decode_frame(source: bytes, runner: Any) -> bytes:
    """The samples as they are stored. Turning them into RGB is pydicom's step, and must not happen twice."""
    if runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(source)
        if runner.photometric_interpretation in {"YBR_ICT", "YBR_RCT"}:  # the codec undoes these itself
            runner.set_option("photometric_interpretation", "RGB")
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(source)
    elif runner.samples_per_pixel == 1:
        pixels = imagecodecs.jpeg8_decode(source)
    else:
        pixels = imagecodecs.jpeg8_decode(source, colorspace="RGB", outcolorspace="RGB")
        # The encoder's own word on its colour transform beats the tag.
        marker = source.find(_ADOBE_MARKER, 0, source.find(b"\xff\xda"))
        if marker >= 0 and source[marker + 15] == 1:
            runner.set_option("photometric_interpretation", "YBR_FULL")
    if pixels.ndim == 3 and pixels.shape[:2] != (runner.rows, runner.columns):  # stored plane by plane
        pixels = np.moveaxis(pixels, 0, -1)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return pixels.tobytes()


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
