"""Routes requests to their answers, and reports every failure as LibreTranslate's `{"error": ...}`."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from nmt.serving.access import Access, AccessMiddleware
from nmt.serving.api import Api
from nmt.serving.batching import Batcher
from nmt.serving.comparison import compare
from nmt.serving.fields import Fields, read_fields
from nmt.serving.limits import MAX_WAITING_REQUESTS
from nmt.serving.log import BoundedLog
from nmt.serving.models import ServedModel
from nmt.serving.page import page_setup, render_page
from nmt.support.errors import NmtError


def build_app(models: list[ServedModel], access: Access) -> Starlette:
    has_key, batcher = bool(access.api_key), Batcher()
    api, setup = Api(models, batcher, has_key), page_setup(models, has_key)
    page, places = render_page(setup), asyncio.Semaphore(MAX_WAITING_REQUESTS)

    def posted(path: str, answer: Callable[[Fields], Coroutine[Any, Any, Any]]) -> Route:
        async def endpoint(request: Request) -> Response:
            fields = await read_fields(request)
            access.check_key(fields.optional("api_key") if has_key else "")
            if places.locked():
                raise HTTPException(429, f"Slowdown: {MAX_WAITING_REQUESTS} requests are waiting", {"Retry-After": "1"})
            async with places:
                return JSONResponse(await _unless_abandoned(request, answer(fields)))

        return Route(path, endpoint, methods=["POST"])

    routes = [
        Route("/", lambda _: HTMLResponse(page)),
        Route("/setup", lambda _: JSONResponse(setup)),
        Route("/languages", lambda _: JSONResponse(api.languages())),
        Route("/frontend/settings", lambda _: JSONResponse(api.settings())),
        Route("/health", lambda _: JSONResponse({"status": "ok"})),
        posted("/translate", api.translate),
        posted("/detect", api.detect),
        posted("/compare", partial(compare, models, batcher)),
    ]
    middleware = [
        Middleware(AccessMiddleware, access),
        Middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_origin_regex=access.origin_regex,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
        ),
    ]
    respond = partial(_error_response, BoundedLog("failures"))
    failures = dict.fromkeys([HTTPException, ClientDisconnect, NmtError, Exception], respond)
    return Starlette(routes=routes, middleware=middleware, exception_handlers=failures)


async def _unless_abandoned(request: Request, answer: Coroutine[Any, Any, Any]) -> Any:
    """Awaits the answer, and cancels it if the client leaves first."""
    answered = asyncio.ensure_future(answer)
    gone = asyncio.ensure_future(request.receive())  # After the body, the only message left is that the client left.
    try:
        await asyncio.wait([answered, gone], return_when=asyncio.FIRST_COMPLETED)
        if not answered.done():
            raise ClientDisconnect
        return answered.result()
    except asyncio.CancelledError:  # By uvicorn, when the time to finish after Ctrl-C is up.
        raise HTTPException(503, "The server is stopping") from None
    finally:
        answered.cancel()
        gone.cancel()


async def _error_response(log: BoundedLog, _: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)  # Nobody reads it.
    if isinstance(error, NmtError):
        log.warn(f"a request failed: {error}")
        return JSONResponse({"error": f"Cannot translate text: {error}"}, 500)
    log.warn(f"a request failed:\n{''.join(traceback.format_exception(error))}")
    return JSONResponse({"error": "Cannot translate text: the server failed, and has printed why"}, 500)
