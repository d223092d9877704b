"""The application: its routes, its errors and its lifetime."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from polypseg import __version__
from polypseg.errors import NotAStillError, PolypsegError, UsageError
from polypseg.parallel import worker_count
from polypseg.web import sample_routes
from polypseg.web.guard import COOKIE, Guard, cookie_value
from polypseg.web.image_routes import image_routes
from polypseg.web.jobs import Jobs
from polypseg.web.models import Models
from polypseg.web.settings import Settings
from polypseg.web.video_routes import video_routes

_STATIC = Path(__file__).parent / "static"
_STATUS: dict[type, int] = {UsageError: 400, NotAStillError: 415}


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

    # FastAPI's documentation pages load scripts from the internet, and its telemetry follows the environment.
    app = FastAPI(
        title="polypseg",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Guard, settings=settings)
    for router in (image_routes(settings, models, pool), video_routes(settings, models, jobs), sample_routes.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.exception_handler(PolypsegError)
    async def explain(_: Request, error: PolypsegError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, _STATUS.get(type(error), 422))

    @app.exception_handler(OSError)
    async def explain_storage(_: Request, error: OSError) -> JSONResponse:
        return JSONResponse({"detail": f"The server cannot store the upload: {error.strerror}."}, 507)

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/health")
    async def health() -> dict[str, str | list[str]]:
        """The first model is the default."""
        return {"status": "ok", "version": app.version, "models": models.names}

    @app.post("/api/session", status_code=204, include_in_schema=False)
    async def session(request: Request, response: Response) -> None:
        if settings.token:
            secure = request.url.scheme == "https"
            response.set_cookie(COOKIE, cookie_value(settings.token), httponly=True, samesite="strict", secure=secure)

    return app
