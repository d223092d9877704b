"""The synthetic samples that the page offers."""

import tempfile
from contextlib import closing
from fractions import Fraction
from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from polypseg.media.synthetic import synthetic_clip, synthetic_files
from polypseg.media.video_writer import VideoWriter

_RATE = 25

router = APIRouter(prefix="/api/samples")


@cache
def _samples() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "synthetic-clip.mp4"
        with closing(VideoWriter(path, Fraction(_RATE))) as writer:
            for index, image in enumerate(synthetic_clip()):
                writer.write(image, index / _RATE)
        return synthetic_files() | {path.name: path.read_bytes()}


@router.get("")
def list_samples() -> list[str]:
    return list(_samples())


@router.get("/{name}")
def read_sample(name: str) -> Response:
    if name not in _samples():
        raise HTTPException(404, "There is no such sample.")
    return Response(_samples()[name], media_type="video/mp4" if name.endswith(".mp4") else "image/jpeg")
