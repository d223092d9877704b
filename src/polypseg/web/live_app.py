"""The application of `polypseg live`."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path

import cv2
from fastapi import FastAPI, HTTPException, Response

from polypseg.inference.segmenter import Segmenter
from polypseg.media.images import encode_jpeg
from polypseg.media.kinds import public_name
from polypseg.media.video import TimedFrame
from polypseg.results.live import LiveRun
from polypseg.web.app import guarded_app
from polypseg.web.settings import Settings

_SIDE = 1280
_WAIT_SECONDS = 0.2
# An outline from further back would lie beside its polyp.
_OUTLINE_SECONDS = 0.5


def create_live_app(settings: Settings, source: str, segmenter: Segmenter, out: Path) -> FastAPI:
    waiting: set[asyncio.Future[None]] = set()

    def wake() -> None:
        for waiter in list(waiting):
            waiter.get_loop().call_soon_threadsafe(waiter.cancel)

    run = LiveRun(source, segmenter, out, wake)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        run.start()
        try:
            yield
        finally:
            await asyncio.to_thread(run.close)

    app = guarded_app(settings, "live.html", lifespan)

    @app.get("/api/live")
    async def newest(after: float = 0, findings: int = 0) -> Response:
        """A line of JSON, then the JPEG of a frame that `arrived` other than at `after`, if one comes soon.

        A page asks again once it has the answer, so no queue of frames can form. It has so many `findings`.
        """
        if run.arrived == after:
            waiting.add(waiter := asyncio.get_running_loop().create_future())
            if run.arrived == after:
                await asyncio.wait([waiter], timeout=_WAIT_SECONDS)
            waiting.discard(waiter)
        arrived, frame = run.arrived, run.frame
        jpeg = await asyncio.to_thread(_picture, frame) if frame and arrived != after else b""
        fields = {"source": public_name(source), "state": run.state, "problem": run.problem, "arrived": arrived}
        fields["began"] = run.began
        fields["findings"] = [
            {"index": index, "folder": each.folder, "number": each.number, "time": each.time}
            for index, each in enumerate(run.findings[findings:], findings)
        ]
        if frame and (result := run.result) and 0 <= frame.time - result.time < _OUTLINE_SECONDS:
            fields |= result.to_dict()
        if frame:
            fields |= {"frame": frame.index, "time": frame.time}
        return Response(json.dumps(fields).encode() + b"\n" + jpeg, media_type="application/octet-stream")

    @app.get("/api/findings/{index}")
    async def thumbnail(index: int) -> Response:
        if not 0 <= index < len(run.findings):
            raise HTTPException(404, "There is no such finding.")
        return Response(run.findings[index].thumbnail, media_type="image/jpeg")

    return app


@lru_cache(1)
def _picture(frame: TimedFrame) -> bytes:
    """Encoded once, however many pages watch."""
    image = frame.image()
    scale = _SIDE / max(image.shape)
    return encode_jpeg(cv2.resize(image, None, fx=scale, fy=scale) if scale < 1 else image, 85)
