"""What the three pages' servers share: the guard, the errors, the static files and signing in."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from polypseg import __version__
from polypseg.errors import NotAStillError, PolypsegError, UsageError
from polypseg.results.review_desk import OutOfDateError
from polypseg.web.guard import COOKIE, Guard, cookie_value
from polypseg.web.settings import Settings

_STATIC = Path(__file__).parent / "static"
_STATUS: dict[type, int] = {UsageError: 400, OutOfDateError: 409, NotAStillError: 415}


def guarded_app(
    settings: Settings, page: str, lifespan: Callable[[FastAPI], AbstractAsyncContextManager[None]]
) -> FastAPI:
    """`page` is the static file at the root."""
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
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.exception_handler(PolypsegError)
    async def explain(_: Request, error: PolypsegError) -> JSONResponse:
        return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, _STATUS.get(type(error), 422))

    @app.exception_handler(OSError)
    async def explain_storage(_: Request, error: OSError) -> JSONResponse:
        return JSONResponse({"detail": f"The server cannot use its disk: {error.strerror}."}, 507)

    @app.get("/", include_in_schema=False)
    async def root() -> FileResponse:
        return FileResponse(_STATIC / page)

    @app.post("/api/session", status_code=204, include_in_schema=False)
    async def session(request: Request, response: Response) -> None:
        if settings.token:
            secure = request.url.scheme == "https"
            response.set_cookie(COOKIE, cookie_value(settings.token), httponly=True, samesite="strict", secure=secure)

    return app
