"""Pictures out of DICOM files. Only tags that describe pixels are read, so no patient tag can reach an output."""

import tempfile
import warnings
from collections.abc import Iterator
from itertools import accumulate, chain, repeat
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
import pydicom
from pydicom import encaps, pixels, uid

from polypseg.errors import NotAStillError, PolypsegError
from polypseg.media.limits import require_size

_USUAL_FRAME_MILLISECONDS = 40
_PIXEL_ELEMENT_HEADER, _ITEM_HEADER = 12, 8
_MOST_FRAMES = 1_000_000
_CHUNK = 1 << 20

# pydicom's warnings quote the values that it finds malformed.
warnings.filterwarnings("ignore", module="pydicom")


def read_header(source: Path | BinaryIO) -> pydicom.Dataset:
    try:
        header = pydicom.dcmread(source, stop_before_pixels=True)
        width, height, _ = int(header.Columns), int(header.Rows), frame_count(header)
        has_video(header)
    except Exception:  # pydicom raises many types, and its messages may quote tags
        raise PolypsegError("the DICOM file is damaged, or holds no picture") from None
    require_size(width, height)
    if not 0 < frame_count(header) <= _MOST_FRAMES:
        raise PolypsegError(f"it claims {frame_count(header):,} frames, and the limit is {_MOST_FRAMES:,}")
    return header


def frame_count(header: pydicom.Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def has_video(header: pydicom.Dataset) -> bool:
    """Whether the pixels are an embedded H.264, H.265 or MPEG-2 stream."""
    return header.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes


def is_moving(path: Path) -> bool:
    try:
        header = read_header(path)
    except PolypsegError:
        return False  # reading it as a still will give the reason
    return has_video(header) or frame_count(header) > 1


def read_still(file: BinaryIO) -> np.ndarray:
    header = read_header(file)
    if has_video(header) or frame_count(header) > 1:
        raise NotAStillError("This DICOM file is a recording, not one image. Give it as a video.")
    file.seek(0)
    return next(read_frames(file, header))


def read_frames(source: Path | BinaryIO, header: pydicom.Dataset) -> Iterator[np.ndarray]:
    """Each frame as (H, W, 3) uint8 RGB, decoded one at a time."""
    try:
        for frame in pixels.iter_pixels(source):
            yield _to_rgb(frame, header)
    except Exception:
        syntax = header.file_meta.TransferSyntaxUID
        kind = f" as {syntax.name}, which may need pylibjpeg" if not syntax.is_private and syntax.is_compressed else ""
        raise PolypsegError(f"its DICOM pixels are damaged, or cannot be decoded{kind}") from None


def _to_rgb(frame: np.ndarray, header: pydicom.Dataset) -> np.ndarray:
    bits = int(header.BitsStored)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        frame = pixels.apply_color_lut(frame, header)[..., :3]
        bits = 8 * frame.itemsize
    if bits != 8 or frame.dtype != np.uint8:
        frame = np.rint(np.clip(frame * (255 / (2**bits - 1)), 0, 255)).astype(np.uint8)
    if header.PhotometricInterpretation == "MONOCHROME1":
        frame = 255 - frame
    return np.ascontiguousarray(frame if frame.ndim == 3 else np.dstack([frame] * 3))


def frame_times(header: pydicom.Dataset) -> Iterator[float]:
    """Endless times in seconds, from 0, by the file's own timing where it has any."""
    rate = header.get("CineRate") or header.get("RecommendedDisplayFrameRate")
    usual = float(header.get("FrameTime") or (1000 / rate if rate else _USUAL_FRAME_MILLISECONDS))
    steps = np.atleast_1d(header.get("FrameTimeVector") or 0).astype(float)[1:].tolist()
    return (total / 1000 for total in accumulate(chain([0.0], steps, repeat(usual))))


def embedded_video(path: Path) -> IO[bytes]:
    """The embedded stream, copied to a nameless temporary file so that memory stays flat."""
    stream = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
    with path.open("rb") as file:
        read_header(file)
        try:
            file.seek(_PIXEL_ELEMENT_HEADER, 1)
            encaps.parse_basic_offsets(file)
            _, offsets = encaps.parse_fragments(file)
        except Exception:
            raise PolypsegError("its embedded video is damaged") from None
        for offset in offsets:
            file.seek(offset)
            left = int.from_bytes(file.read(_ITEM_HEADER)[4:], "little")
            while chunk := file.read(min(left, _CHUNK)):
                left -= stream.write(chunk)
    stream.seek(0)
    return stream
