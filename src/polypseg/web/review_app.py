"""The application of `polypseg review`."""

import asyncio
import io
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse
from PIL import Image
from pydantic import BaseModel

from polypseg.errors import PolypsegError, UsageError
from polypseg.inference.drawing import OUTLINE, draw_mask
from polypseg.media.images import encode_jpeg, encode_png, shrink
from polypseg.reports.pages import data_url
from polypseg.results.contents import StoredImage, StoredRecording
from polypseg.results.decisions import Action
from polypseg.results.review_desk import ReviewDesk
from polypseg.results.review_items import Item
from polypseg.web.app import guarded_app
from polypseg.web.settings import Settings
from polypseg.web.uploads import uploaded

_SIDE = 1920


class DecisionIn(BaseModel):
    item: str
    action: Action
    value: str = ""
    last_seen: int = 0


def create_review_app(settings: Settings, out: Path) -> FastAPI:
    desk = ReviewDesk(out)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            yield
        finally:
            desk.close()

    app = guarded_app(settings, "review.html", lifespan)

    def state(known: str, change: Callable[[], None] = lambda: None) -> Response:
        """Everything or, for a page that had the `known` version, only what `change` did to it."""
        before, was_current = desk.refresh().review.items, desk.version == known
        change()
        now = desk.refresh()
        items, reply = now.review.items, {"version": desk.version, "latest": desk.latest}
        if was_current and [item.subject for item in before] == [item.subject for item in items]:
            return _json(
                reply | {"updates": [_shown(new) for old, new in zip(before, items, strict=True) if old != new]}
            )
        recordings = [{"place": each.folder, "label": each.label} for each in now.contents.recordings.values()]
        return _json(reply | {"name": out.resolve().name, "items": list(map(_shown, items)), "recordings": recordings})

    def picture(stored: StoredImage | StoredRecording, frame: int) -> tuple[np.ndarray, np.ndarray]:
        pictures = desk.refresh()
        if isinstance(stored, StoredImage):
            image = pictures.image(stored)
        elif frame in pictures.times(stored) and (found := dict(pictures.frames(stored, [frame]))):
            image = found[frame]
        else:
            raise PolypsegError("That frame is not there. Of a stream, only each finding's best frame is kept.")
        return image, pictures.mask(stored, frame, image.shape)

    @app.get("/api/review")
    def read_review(known: str = "") -> Response:
        return state(known)

    @app.post("/api/decisions")
    def decide(decision: DecisionIn, known: str = "") -> Response:
        return state(known, lambda: desk.decide(decision.item, decision.action, decision.value, decision.last_seen))

    @app.delete("/api/decisions/{decision}")
    def undo(decision: int, known: str = "") -> Response:
        return state(known, lambda: desk.undo(decision))

    @app.get("/api/items/{key}/picture")
    def read_picture(key: str, outline: bool = True) -> Response:
        """An item's best frame, as reviewed."""
        item = desk.item(key)
        image, mask = picture(desk.source(item.place, item.kind == "image"), item.frame)
        shown = draw_mask(image.copy(), mask, OUTLINE) if outline else image
        return Response(encode_jpeg(shrink(shown, _SIDE), 92), media_type="image/jpeg")

    @app.get("/api/items/{key}/{part}")
    def read_part(key: str, part: Literal["thumbnail", "clip", "plain_clip"]) -> FileResponse:
        item = desk.item(key)
        path = (out / item.place / (getattr(item.finding, part, None) or "")).resolve()
        if not (path.is_relative_to(out.resolve()) and path.is_file()):
            raise HTTPException(404, "The folder has no such file.")
        return FileResponse(path)

    @app.get("/api/frame")
    def read_frame(place: str, is_image: bool, frame: int = 0, step: int = 0) -> Response:
        """For the editor: an image, or the frame `step` frames from `frame`."""
        stored, pictures, reply = desk.source(place, is_image), desk.refresh(), {}
        if isinstance(stored, StoredRecording):
            frame, times = pictures.nearest(stored, frame, step), pictures.times(stored)
            reply = {"time": times[frame], "first": min(times), "last": max(times)}
        image, mask = picture(stored, frame)
        layers = {
            "image": data_url(encode_jpeg(shrink(image, _SIDE), 92)),
            "mask": data_url(encode_png(shrink(mask * np.uint8(255), _SIDE)), "image/png"),
        }
        return _json(reply | layers | {"frame": frame})

    @app.put("/api/frame")
    async def correct(request: Request, place: str, is_image: bool, frame: int = 0, known: str = "") -> Response:
        """The body is a PNG of the size that the editor was given, opaque on the polyps."""
        async with uploaded(request, settings.image_bytes) as (file,):
            png = await file.read()

        def change() -> None:
            stored = desk.source(place, is_image)
            desk.correct(stored, frame, _drawn_mask(png, picture(stored, frame)[0]))

        return await asyncio.to_thread(state, known, change)

    return app


def _drawn_mask(png: bytes, image: np.ndarray) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(png), formats=["PNG"]) as drawn:
            if drawn.size != shrink(image, _SIDE).shape[1::-1]:
                raise ValueError
            opacity = np.asarray(drawn.getchannel("A"))
    except (OSError, ValueError, Image.DecompressionBombError):
        raise UsageError("A correction is a PNG with transparency, of the size of the frame that was shown.") from None
    return cv2.resize(opacity, image.shape[1::-1]) > 127


def _shown(item: Item) -> dict[str, Any]:
    fields = {name: value for name, value in vars(item).items() if name not in ("subject", "finding", "decisions")}
    return fields | {
        "id": item.id,
        "has_clip": bool(item.finding and item.finding.plain_clip),
        "decisions": [{"id": each.id, "action": each.action, "value": each.value} for each in item.decisions],
    }


def _json(reply: dict[str, Any]) -> Response:
    """Escaped to ASCII, since a file's name need not be valid text."""
    return Response(json.dumps(reply), media_type="application/json")
