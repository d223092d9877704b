"""The one limit on a frame's size, which every reader checks before it decodes."""

from polypseg.errors import PolypsegError

MAX_PIXELS = 100_000_000


def require_size(width: int, height: int) -> None:
    """Refuse a frame that is empty, or too large to decode safely."""
    if width * height > MAX_PIXELS:
        raise PolypsegError(f"{width}×{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    if width * height == 0:
        raise PolypsegError("the image has no pixels")
