"""The application of `polypseg serve`."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from fastapi import FastAPI

from polypseg.parallel import worker_count
from polypseg.web import sample_routes
from polypseg.web.app import guarded_app
from polypseg.web.image_routes import image_routes
from polypseg.web.jobs import Jobs
from polypseg.web.models import Models
from polypseg.web.settings import Settings
from polypseg.web.video_routes import video_routes


def create_app(settings: Settings) -> FastAPI:
    models, jobs, pool = Models(settings), Jobs(), ThreadPoolExecutor(worker_count())

    async def sweep() -> None:
        while True:
            await asyncio.sleep(min(60, settings.job_seconds))
            await asyncio.to_thread(jobs.expire, settings.job_seconds)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(sweep())
        try:
            yield
        finally:
            sweeper.cancel()
            jobs.close()
            pool.shutdown()

    app = guarded_app(settings, "serve.html", lifespan)
    for router in (image_routes(settings, models, pool), video_routes(settings, models, jobs), sample_routes.router):
        app.include_router(router)

    @app.get("/health")
    async def health() -> dict[str, str | list[str]]:
        """The first model is the default."""
        return {"status": "ok", "version": app.version, "models": models.names}

    return app
