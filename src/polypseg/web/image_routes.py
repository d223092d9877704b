"""The routes that take images."""

import asyncio
import io
import zipfile
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from polypseg.datasets.coco import to_coco
from polypseg.inference.result import Result
from polypseg.inference.segmenter import Segmenter
from polypseg.media.images import encode_jpeg, encode_png, read_image, shrink
from polypseg.parallel import map_ahead
from polypseg.reports.pages import data_url
from polypseg.results.names import UniqueNames
from polypseg.web.models import Models
from polypseg.web.settings import Settings
from polypseg.web.uploads import UPLOAD_BODY, Slots, display_name, uploaded

_VIEW_SIDE, _THUMBNAIL_SIDE = 1280, 160
_DOUBT = (70, 130, 255)
_MOST_IN_BATCH = 1000


class PolypOut(BaseModel):
    box: tuple[int, int, int, int]
    area: int
    score: float
    outline: list[tuple[int, int]]


class ImageOut(BaseModel):
    source: str
    width: int
    height: int
    polyps: list[PolypOut]


def image_routes(settings: Settings, models: Models, pool: Executor) -> APIRouter:
    router, slots = APIRouter(prefix="/api"), Slots(settings.image_queue)

    async def answer(request: Request, limit: int, most: int, work: Callable[[list[UploadFile]], Response]) -> Response:
        with slots.take():
            async with uploaded(request, limit, most) as files:
                return await asyncio.get_running_loop().run_in_executor(pool, work, files)

    @router.post("/segment", response_model=ImageOut, openapi_extra=UPLOAD_BODY)
    async def segment(
        request: Request,
        model: str | None = None,
        threshold: float | None = None,
        min_score: float | None = None,
        output: Literal["json", "mask", "overlay", "view", "thumbnail"] = "json",
    ) -> Response:
        """Outline one image. `mask` is a PNG and `overlay` a JPEG.

        For the page, `thumbnail` adds a small picture to the JSON, and `view` three large ones as well.
        """
        segmenter = models.get(model, threshold, min_score)
        return await answer(request, settings.image_bytes, 1, lambda files: _one(segmenter, files[0], output))

    @router.post("/batch", openapi_extra=UPLOAD_BODY)
    async def batch(
        request: Request,
        model: str | None = None,
        threshold: float | None = None,
        min_score: float | None = None,
        output: Literal["coco", "masks"] = "coco",
    ) -> Response:
        """Outline several images, into one COCO file or a ZIP of masks."""
        segmenter = models.get(model, threshold, min_score)

        def work(files: list[UploadFile]) -> Response:
            if any((file.size or 0) > settings.image_bytes for file in files):
                return JSONResponse(
                    {"detail": f"An image is past the limit of {settings.image_bytes / 10**6:g} MB."}, 413
                )
            return _many(segmenter, files, output)

        return await answer(request, settings.video_bytes, _MOST_IN_BATCH, work)

    return router


def _segment(segmenter: Segmenter, file: UploadFile) -> Result:
    return segmenter(read_image(file.file.read(), display_name(file)))


def _one(segmenter: Segmenter, file: UploadFile, output: str) -> Response:
    result = _segment(segmenter, file)
    if output == "mask":
        return Response(encode_png(result.mask), media_type="image/png")
    if output == "overlay":
        return Response(encode_jpeg(result.overlay()), media_type="image/jpeg")
    fields = {"source": display_name(file), **result.to_dict()}
    if output != "json":
        overlay = result.overlay()
        fields |= {**segmenter.rule.adjustable, "thumbnail": _jpeg(overlay, _THUMBNAIL_SIDE)}
    if output == "view":
        image, doubt = shrink(result.image, _VIEW_SIDE), shrink(result.uncertainty, _VIEW_SIDE)
        fields["views"] = {
            "outline": _jpeg(overlay, _VIEW_SIDE),
            "mask": data_url(encode_png(shrink(result.mask * np.uint8(255), _VIEW_SIDE)), "image/png"),
            "uncertainty": _jpeg(cv2.blendLinear(image, np.full_like(image, _DOUBT), 1 - doubt, doubt), _VIEW_SIDE),
        }
    return JSONResponse(fields)


def _jpeg(image: np.ndarray, side: int) -> str:
    return data_url(encode_jpeg(shrink(image, side), 92))


def _many(segmenter: Segmenter, files: list[UploadFile], output: str) -> Response:
    masks = map_ahead(lambda file: (display_name(file), _segment(segmenter, file).mask, None), files, segmenter.workers)
    if output == "coco":
        return Response(to_coco(masks), media_type="application/json")
    buffer, names = io.BytesIO(), UniqueNames()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, mask, _ in masks:
            archive.writestr(f"masks/{names.claim(Path(name))}.png", encode_png(mask))
    return Response(buffer.getvalue(), media_type="application/zip")
