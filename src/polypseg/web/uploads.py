"""Taking files from a request, within limits that are checked before the body is read."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import PureWindowsPath
from tempfile import SpooledTemporaryFile
from typing import Any

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message

_IN_MEMORY = 2**21
# An upload that is silent for this long, or falls this far behind the slowest rate, has stalled.
_STALL_SECONDS, _SLOWEST_BYTES_PER_SECOND = 15.0, 10_000
_BINARY = {"type": "string", "format": "binary"}
# The routes read their own bodies, so the description of them is given by hand.
UPLOAD_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
            },
            "application/octet-stream": {"schema": _BINARY},
        },
    }
}


class Slots:
    """Counts requests in progress. Used from the event loop alone, so it needs no lock."""

    def __init__(self, limit: int) -> None:
        self._limit, self._taken = limit, 0

    @contextmanager
    def take(self, busy_elsewhere: int = 0) -> Iterator[None]:
        if self._taken + busy_elsewhere >= self._limit:
            raise HTTPException(429, "The server is busy. Try again shortly.", {"Retry-After": "1"})
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1


@asynccontextmanager
async def uploaded(request: Request, limit: int, most: int = 1) -> AsyncIterator[list[UploadFile]]:
    """Up to `most` files of a multipart form, or the bare body as one. They are deleted on leaving."""
    too_large = HTTPException(413, f"The upload is past the limit of {limit / 10**6:g} MB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    received, began = 0, time.monotonic()

    async def receive() -> Message:
        nonlocal received
        ahead = received / _SLOWEST_BYTES_PER_SECOND - (time.monotonic() - began)
        try:
            message = await asyncio.wait_for(request.receive(), _STALL_SECONDS + min(0, ahead))
        except TimeoutError:
            raise HTTPException(408, "The upload stalled.", {"Connection": "close"}) from None
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large
        return message

    limited = Request(request.scope, receive)
    try:
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            async with limited.form(max_files=most) as form:
                if not all(isinstance(value, UploadFile) for _, value in form.multi_items()) or not form:
                    raise HTTPException(400, "The form takes files only; put options in the query string.")
                yield [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
            return
        with SpooledTemporaryFile(_IN_MEMORY) as spool:
            file = UploadFile(spool)  # type: ignore[arg-type]
            async for chunk in limited.stream():
                await file.write(chunk)
            spool.seek(0)
            yield [file]
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut off.") from None


def display_name(file: UploadFile) -> str:
    """The client's name for a file. It is only ever shown, never used as a path."""
    return PureWindowsPath(file.filename or "").name.strip(". ")[-200:] or "upload"
