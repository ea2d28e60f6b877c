"""ASGI middleware that makes each HTTP request a range called `request`, for traces and for triggers.

    app = fleetprof.asgi.Middleware(app)
    app.add_middleware(fleetprof.asgi.Middleware, skip=["/health"])     # Starlette and FastAPI

It changes no request and no response.
"""

from __future__ import annotations

import contextvars
import itertools
import os
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from contextlib import ExitStack
from typing import Any

from fleetprof import async_scope, instant, recording

__all__ = ["Middleware", "request_id"]

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_LONGEST_ID = 128
_BODIES = ("http.response.body", "http.response.zerocopysend")

_numbers = itertools.count(1)
_current_id: contextvars.ContextVar[str | None] = contextvars.ContextVar("fleetprof_request_id", default=None)


def request_id() -> str | None:
    """The id of the request that the calling task serves, or None. Pass it to your own scopes and logs."""
    return _current_id.get()


class Middleware:
    """Wraps an ASGI 3 application. WebSockets and lifespan events pass through unrecorded.

    A request's id is its `id_header`, or else one that is unique on the host. Requests for a path in `skip` get no
    range, which keeps health checks and endless streams from firing a trigger.
    """

    def __init__(self, app: App, *, id_header: str = "x-request-id", skip: Iterable[str] = ()) -> None:
        if isinstance(skip, str):
            raise TypeError(f"skip takes a list of paths, such as [{skip!r}]")
        self.app = app
        self._id_header = id_header.lower().encode("latin-1")
        self._skip = frozenset(skip)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in self._skip:
            await self.app(scope, receive, send)
            return
        request = self._id_of(scope)
        token = _current_id.set(request)
        try:
            if recording():
                await self._record(request, scope, receive, send)
            else:
                await self.app(scope, receive, send)
        finally:
            # A coroutine that is collected unfinished is closed in some other context.
            if _current_id.get() is request:
                _current_id.reset(token)

    def _id_of(self, scope: Message) -> str:
        for name, value in scope.get("headers", ()):
            if value and name.lower() == self._id_header:
                return bytes(value[:_LONGEST_ID]).decode("latin-1")
        return f"{os.getpid()}-{next(_numbers)}"

    async def _record(self, request: str, scope: Message, receive: Receive, send: Send) -> None:
        has_trailers = False

        async def watch(message: Message) -> None:
            nonlocal has_trailers
            kind = message["type"]
            if kind == "http.response.start":
                has_trailers = message.get("trailers", False)
                instant("response", id=request, status=message.get("status"))
            if kind == "http.response.trailers":
                is_last = not message.get("more_trailers")
            else:
                ends_body = kind == "http.response.pathsend" or (kind in _BODIES and not message.get("more_body"))
                is_last = ends_body and not has_trailers
            await send(message)
            # Background tasks run after this, and the client does not wait for them.
            if is_last:
                open_range.close()

        with ExitStack() as open_range:
            open_range.enter_context(async_scope("request", id=request, method=scope["method"], path=scope["path"]))
            try:
                await self.app(scope, receive, watch)
            except BaseException as error:
                instant("request failed", id=request, error=type(error).__name__)
                raise
