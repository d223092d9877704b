"""Picture files to upright arrays, with their depth and alpha kept for the image and mask readers."""

import io
import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from polypseg.errors import NotAStillError, PolypsegError
from polypseg.media.kinds import is_dicom
from polypseg.media.limits import MAX_PIXELS, require_size

Source = str | PathLike[str] | bytes | Image.Image

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "JPEG2000", "PPM")
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION_TAG = 274
_PNG_DEPTH_BYTE = 24

# `require_size` is the one limit, so Pillow's earlier warning would only be noise.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Raster:
    """Pixels as a viewer orients them: `colour` is (H, W) or (H, W, 3) RGB, and `alpha` is (H, W).

    `indices` are those of a palette image.
    """

    colour: np.ndarray
    alpha: np.ndarray | None = None
    lossy: bool = False
    indices: np.ndarray | None = None


def decode(source: Source, name: str | None = None) -> Raster:
    """Decode a path, a file's bytes or a PIL image. Errors give the cause, and `name` or else the path."""
    label = name or ("the image" if isinstance(source, bytes | Image.Image) else str(source))
    try:
        if isinstance(source, Image.Image):
            return _from_pillow(source)
        return _from_bytes(source if isinstance(source, bytes) else Path(source).read_bytes())
    except NotAStillError:
        raise
    except UnidentifiedImageError:
        cause = "it is not a JPEG, PNG, TIFF, BMP, WebP, AVIF or DICOM file"
    except Image.DecompressionBombError:
        cause = f"it is past the limit of {MAX_PIXELS // 10**6} megapixels"
    except Exception as error:  # decoders raise many types on a damaged file
        cause = getattr(error, "strerror", None) or str(error) or "the file is damaged"
    raise PolypsegError(f"Cannot read {label}: {cause.rstrip('.')}.")


def _from_bytes(data: bytes) -> Raster:
    if not data:
        raise PolypsegError("the file is empty")
    if is_dicom(data):
        from polypseg.media.dicom import read_still

        return Raster(read_still(io.BytesIO(data)))
    if data[:4] in _TIFF_MAGIC:
        return _from_tiff(data)
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.format != "MPO" and getattr(image, "is_animated", False):  # a camera's MPO only adds previews
        raise PolypsegError("it is an animation; save it as a video, or one frame per file")
    raster = _from_pillow(image)
    if image.format == "PNG" and data[_PNG_DEPTH_BYTE] == 16 and image.mode in {"RGB", "RGBA"}:
        # Pillow keeps only the high byte of 16-bit colour, which loses 10- and 12-bit data.
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        assert deep is not None
        deep = _upright(deep, image.getexif().get(_ORIENTATION_TAG))
        return Raster(deep[..., 2::-1], raster.alpha)
    return raster


def _from_pillow(image: Image.Image) -> Raster:
    require_size(*image.size)
    image.load()
    orientation = image.getexif().get(_ORIENTATION_TAG)
    lossy = image.format in {"JPEG", "MPO", "AVIF"}
    indices = _upright(np.asarray(image), orientation) if image.mode == "P" else None
    if image.has_transparency_data and not image.mode.startswith("I"):
        pixels = _upright(np.asarray(image.convert("RGBA")), orientation)
        return Raster(pixels[..., :3], pixels[..., 3], indices=indices)
    if image.mode not in {"RGB", "L", "I", "I;16", "I;16B", "F"}:
        image = image.convert("RGB")
    return Raster(_upright(np.asarray(image), orientation), lossy=lossy, indices=indices)


def _from_tiff(data: bytes) -> Raster:
    import tifffile  # slow to import, and most runs see no TIFF

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        require_size(page.imagewidth, page.imagelength)
        if page.imagedepth > 1 or sum(not each.aspage().is_reduced for each in file.pages) > 1:
            raise PolypsegError("it holds several pages; save one frame per file")
        if page.samplesperpixel > 5:
            raise PolypsegError(f"it has {page.samplesperpixel} channels")
        if page.photometric in {kinds.SEPARATED, kinds.PALETTE, kinds.YCBCR, kinds.CIELAB}:
            return _from_pillow(Image.open(io.BytesIO(data), formats=["TIFF"]))
        pixels = page.asarray()
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == kinds.MINISWHITE:
            pixels = ~pixels
        pixels = _upright(pixels, page.tags.valueof(_ORIENTATION_TAG))
        lossy = page.compression == tifffile.COMPRESSION.JPEG
    # The sample count decides, since CVC-ClinicDB tags its colour frames as greyscale.
    samples = 1 if pixels.ndim == 2 else pixels.shape[2]
    colour = pixels if samples == 1 else pixels[..., 0] if samples == 2 else pixels[..., :3]
    return Raster(colour, pixels[..., -1] if samples in {2, 4} else None, lossy)


def _upright(pixels: np.ndarray, orientation: int | None) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8."""
    if orientation in {5, 6, 7, 8}:
        pixels = pixels.swapaxes(0, 1)
    if orientation in {2, 3, 6, 7}:
        pixels = pixels[:, ::-1]
    if orientation in {3, 4, 7, 8}:
        pixels = pixels[::-1]
    return pixels
