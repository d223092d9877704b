"""Telling pictures, recordings and live sources apart, without decoding any."""

import re
from pathlib import Path

_PICTURES = {
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".jp2",
    ".ppm",
    ".pgm",
}
_RECORDINGS = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".mxf"),
    *(".mpg", ".mpeg", ".m1v", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".mod", ".tod"),
    *(".h264", ".264", ".hevc", ".h265", ".265", ".mjpeg", ".mjpg", ".dv", ".dif", ".y4m", ".ivf"),
    *(".3gp", ".3g2", ".qt", ".f4v", ".divx", ".ogv", ".nut"),
}
_DICOM = {".dcm", ".dicom"}
_DICOM_PREFIX = 132

_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+)://")
_PLAIN_URL = re.compile(r"\w+://(?:[^/?#]*@)?([\w.-]+(?::\d+)?)(?:[/?#][^@]*)?")
_DEVICE = re.compile(r"(v4l2|avfoundation|dshow):(.+)|(/dev/(?:video\d+|v4l/.+))")


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _PICTURES


def is_dicom(start: bytes) -> bool:
    """Whether a file that begins with these bytes is DICOM."""
    return start[_DICOM_PREFIX - 4 : _DICOM_PREFIX] == b"DICM"


def is_dicom_file(path: Path) -> bool:
    """By content, since archives name DICOM files with a bare number or a UID."""
    try:
        with path.open("rb") as file:
            return is_dicom(file.read(_DICOM_PREFIX))
    except OSError:
        return False


def is_media(path: Path) -> bool:
    """Whether a file found in a folder is an input to `predict`."""
    if path.suffix.lower() in _PICTURES | _RECORDINGS | _DICOM:
        return True
    return path.name.upper() != "DICOMDIR" and path.is_file() and is_dicom_file(path)


def is_video_file(path: Path) -> bool:
    """By its name. A DICOM file can hold moving pictures too."""
    return path.suffix.lower() in _RECORDINGS


def capture_device(source: str) -> tuple[str, str] | None:
    """FFmpeg's input format and the device's name, if `source` names a capture device."""
    match = _DEVICE.fullmatch(source)
    return match and (match[1] or "v4l2", match[2] or match[3])


def is_stream(source: object) -> bool:
    """Whether `source` is a URL or a capture device."""
    return isinstance(source, str) and bool(_URL.match(source) or capture_device(source))


def public_name(source: object) -> str:
    """How outputs and messages name a source. Cameras put passwords in any part of a URL, so only the host stays."""
    url = _URL.match(str(source))
    if not url:
        return str(source)
    plain = _PLAIN_URL.fullmatch(str(source))
    return f"{url[1]}://{plain[1] if plain else 'stream'}"
