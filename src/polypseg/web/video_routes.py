"""The routes for video jobs."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel

from polypseg.web.jobs import Job, Jobs, State
from polypseg.web.models import Models
from polypseg.web.settings import Settings
from polypseg.web.uploads import UPLOAD_BODY, Slots, display_name, uploaded

_FILES = ("overlay.mp4", "frames.jsonl", "polyps.json", "report.html")


class JobOut(BaseModel):
    """`progress` runs from 0 to 1, or is null when the length is unknown. `summary` is `polyps.json`."""

    id: str
    name: str
    state: State
    progress: float | None
    frames: int
    error: str | None
    summary: dict[str, Any] | None


def _described(job: Job) -> JobOut:
    summary = job.summary.to_dict() if job.summary else None
    return JobOut(
        id=job.id,
        name=job.name,
        state=job.state,
        progress=job.progress,
        frames=job.frames,
        error=job.error,
        summary=summary,
    )


def video_routes(settings: Settings, models: Models, jobs: Jobs) -> APIRouter:
    router, slots = APIRouter(prefix="/api/jobs"), Slots(settings.job_queue)

    def find(key: str) -> Job:
        job = jobs.get(key)
        if job is None:
            raise HTTPException(404, "There is no such job; it may have expired.")
        return job

    @router.post("", status_code=202, openapi_extra=UPLOAD_BODY)
    async def create_job(
        request: Request,
        model: str | None = None,
        threshold: float | None = None,
        min_score: float | None = None,
        key: Annotated[str | None, Query(pattern="^[0-9a-f]{32}$")] = None,
    ) -> JobOut:
        """Start on a video or DICOM clip. A random `key` of your own becomes the job's id."""
        segmenter = models.get(model, threshold, min_score)
        with slots.take(jobs.unfinished()):
            async with uploaded(request, settings.video_bytes) as (file,):
                job = await asyncio.to_thread(jobs.submit, file.file, display_name(file), segmenter, key)
        return _described(job)

    @router.get("/{key}")
    async def read_job(key: str) -> JobOut:
        return _described(find(key))

    @router.delete("/{key}", status_code=204)
    def delete_job(key: str) -> None:
        """Cancel a job, or discard a finished one, and delete its files."""
        try:
            find(key)
        finally:
            jobs.delete(key)  # its upload may still be arriving

    @router.get("/{key}/{name:path}", response_class=FileResponse)
    async def read_job_file(key: str, name: str) -> FileResponse:
        """overlay.mp4, frames.jsonl, polyps.json, report.html, or a finding's thumbnail or clip."""
        job = find(key)
        if job.state != "done" or not job.summary:
            raise HTTPException(409, f"The job is {job.state}, so it has no files.")
        if name not in {
            *_FILES,
            *(file for each in job.summary.polyps for file in (each.thumbnail, each.clip, each.plain_clip)),
        }:
            raise HTTPException(404, f"A job's files are {', '.join(_FILES)} and its thumbnails and clips.")
        return FileResponse(job.folder / name)

    return router
