"""Pictures out of DICOM files. Only tags that describe pixels are read, so no patient tag can reach an output."""

import struct
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate, chain, repeat
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
import pydicom
from pydicom import encaps, pixels, uid
from pydicom.pixels.utils import get_expected_length

from polypseg.errors import NotAStillError, PolypsegError
from polypseg.media.dicom_codecs import PLUGIN, SYNTAXES
from polypseg.media.limits import require_size

_USUAL_FRAME_MILLISECONDS = 40
_ITEM_HEADER = 8
_MOST_FRAMES = 1_000_000
_CHUNK = 1 << 20
# How a frame begins in JPEG and JPEG-LS, and in JPEG 2000. Other fragments go on with a frame.
_FRAME_STARTS = (b"\xff\xd8", b"\xff\x4f")

# pydicom's warnings quote the values that it finds malformed.
warnings.filterwarnings("ignore", module="pydicom")


def read_header(source: Path | BinaryIO) -> pydicom.Dataset:
    """The tags before the pixels. Where the pixels hold more frames than the tags say, the count is corrected."""
    with _opened(source) as file:
        try:
            header = pydicom.dcmread(file, stop_before_pixels=True)
            width, height = int(header.Columns), int(header.Rows)
            if not has_video(header):
                header.NumberOfFrames = max(frame_count(header), _stored_frames(file, header))
            count = frame_count(header)
        except Exception:  # pydicom raises many types, and its messages may quote tags
            raise PolypsegError("the DICOM file is damaged, or holds no picture") from None
    require_size(width, height)
    if not 0 < count <= _MOST_FRAMES:
        raise PolypsegError(f"it claims {count:,} frames, and the limit is {_MOST_FRAMES:,}")
    return header


def _opened(source: Path | BinaryIO) -> AbstractContextManager[BinaryIO]:
    return source.open("rb") if isinstance(source, Path) else nullcontext(source)


def _stored_frames(file: BinaryIO, header: pydicom.Dataset) -> int:
    """How many frames the pixel data holds, with `file` at its start. 0 if that cannot be told."""
    syntax = header.file_meta.TransferSyntaxUID
    if syntax.is_compressed:
        starts = [file.read(2) for _ in _fragments(file)]
        return len(starts) if syntax == uid.RLELossless else sum(start in _FRAME_STARTS for start in starts)
    if syntax.is_deflated:
        file.seek(0)
        length = len(pydicom.dcmread(file).PixelData)
    else:
        length = int.from_bytes(_enter_pixel_data(file), "little" if syntax.is_little_endian else "big")
    return length * frame_count(header) // max(2, get_expected_length(header))


def _enter_pixel_data(file: BinaryIO) -> bytes:
    """Read past the element's header, and give the bytes of its length. Not every file names the type as it should."""
    after_tag = file.read(8)[4:]
    return file.read(4) if after_tag[:2] in {b"OB", b"OW", b"UN"} and after_tag[2:] == b"\0\0" else after_tag


def _fragments(file: BinaryIO) -> Iterator[int]:
    """With `file` at compressed pixel data: each fragment's length, with the file at its first byte."""
    _enter_pixel_data(file)
    encaps.parse_basic_offsets(file)
    for offset in encaps.parse_fragments(file)[1]:
        file.seek(offset)
        yield int.from_bytes(file.read(_ITEM_HEADER)[4:], "little")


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
    for frame in read_frames(file, header):
        return frame
    raise PolypsegError("the DICOM file holds no picture")


def read_frames(source: Path | BinaryIO, header: pydicom.Dataset) -> Iterator[np.ndarray]:
    """Each frame as (H, W, 3) uint8 RGB, decoded one at a time."""
    syntax, count = header.file_meta.TransferSyntaxUID, frame_count(header)
    try:
        with _opened(source) as file:
            if syntax.is_compressed:
                pydicom.dcmread(file, stop_before_pixels=True)
                _enter_pixel_data(file)
                options = pixels.as_pixel_options(header, decoding_plugin=PLUGIN if syntax in SYNTAXES else "")
                for frame, _ in pixels.get_decoder(syntax).iter_array(file, **options):
                    yield _to_rgb(frame, header)
                return
            # One call each, since pydicom's iterator loses its place in 4:2:2 data and cannot inflate.
            whole = pydicom.dcmread(file) if syntax.is_deflated else file
            for index in range(count):
                yield _to_rgb(pixels.pixel_array(whole, index=index, number_of_frames=count), header)
    except Exception:
        kind = f" as {syntax.name}" if not syntax.is_private and syntax.is_compressed else ""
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
            for left in _fragments(file):
                while chunk := file.read(min(left, _CHUNK)):
                    left -= stream.write(chunk)
        except (ValueError, struct.error):
            raise PolypsegError("its embedded video is damaged") from None
    stream.seek(0)
    return stream
