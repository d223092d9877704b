"""The one image reader, and the encoders for pictures that polypseg writes."""

import cv2
import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.decoding import Source, decode
from polypseg.media.limits import require_size

ImageSource = Source | np.ndarray

_LONGEST_JPEG = 65_500


def read_image(source: ImageSource, name: str | None = None) -> np.ndarray:
    """An upright (H, W, 3) uint8 RGB array from a path, bytes, a PIL image or a uint8 array. Errors use `name`."""
    pixels = _checked(source) if isinstance(source, np.ndarray) else to_eight_bits(decode(source, name).colour)
    if pixels.ndim == 2:
        return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_GRAY2RGB)
    return np.ascontiguousarray(pixels)


def to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale to 0-255. Cameras store 8, 10 or 12 bits in 16, so the smallest depth that fits is taken."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32))
    peak = values.max()
    ranges = (255, 1023, 4095) if pixels.dtype.kind in "iu" else (1, 255)
    full = next((limit for limit in ranges if peak <= limit), 65535)
    return np.rint(np.clip(values * (255 / full), 0, 255)).astype(np.uint8)


def _checked(array: np.ndarray) -> np.ndarray:
    if array.dtype != np.uint8 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in {3, 4})):
        raise PolypsegError(f"Expected an RGB uint8 array of shape (H, W, 3), not {array.dtype} {array.shape}.")
    require_size(array.shape[1], array.shape[0])
    return array if array.ndim == 2 else array[..., :3]


def shrink(image: np.ndarray, longest: int) -> np.ndarray:
    """A copy of a uint8 image whose longer side is `longest` at most."""
    scale = min(1, longest / max(image.shape[:2]))
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def encode_jpeg(image: np.ndarray, quality: int = 90) -> bytes:
    """JPEG bytes of an RGB uint8 array, shrunk if it is longer than the format allows."""
    if max(image.shape) > _LONGEST_JPEG:
        image = shrink(image, _LONGEST_JPEG)
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_png(grey: np.ndarray) -> bytes:
    """PNG bytes of an (H, W) uint8 array; a boolean one becomes 0 and 255."""
    pixels = grey.view(np.uint8) * np.uint8(255) if grey.dtype == bool else grey
    return cv2.imencode(".png", pixels)[1].tobytes()
