"""Letting a browser in: a link that works once is traded for a cookie."""

import contextlib
import json
import secrets
import time

from cachetools import TTLCache
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Scope

from ok_supervisor.api.guard import Guard, same_secret
from ok_supervisor.api.records import write_private
from ok_supervisor.project import Project

_COOKIE = "ok_console"
_TICKET_SECONDS = 120
_REMEMBERED_SECONDS = 12 * 3600


class Access:
    """The port, path and key outlive the supervisor, so that an open page finds the next one."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._path = path = project.runtime / "console.json"
        self._tickets: TTLCache[str, bool] = TTLCache(1000, _TICKET_SECONDS)
        # Browsers send a host's cookies to all its ports, so ours is tied to a path nobody can guess.
        self.port, self.prefix, self.key = 0, f"/{secrets.token_hex(8)}", secrets.token_urlsafe(32)
        with contextlib.suppress(OSError, ValueError):
            if time.time() - path.stat().st_mtime < _REMEMBERED_SECONDS:
                port, prefix, key, identity = json.loads(path.read_bytes())
                if identity == project.identity:  # or the original's page would drive a copy
                    self.port, self.prefix, self.key = port, prefix, key

    def settle_on(self, port: int) -> None:
        if self.port not in (0, port):  # whoever took the old port may have been sent the old key
            self.key = secrets.token_urlsafe(32)
        self.port = port

    def remember(self) -> None:
        """Save the port, path and key for the next supervisor."""
        with contextlib.suppress(OSError):
            content = [self.port, self.prefix, self.key, self._project.identity]
            write_private(self._path, content, self._project.root)

    def keep_fresh(self) -> None:
        """As the supervisor ends, renew what was remembered, so that open pages stay let in."""
        if self._path.exists():
            self.remember()

    def link(self) -> str:
        ticket = secrets.token_urlsafe(24)
        self._tickets[ticket] = True
        return f"http://127.0.0.1:{self.port}{self.prefix}/enter?ticket={ticket}"

    def redeem(self, ticket: str) -> bool:
        return self._tickets.pop(ticket, False)

    async def enter(self, request: Request) -> Response:
        self.remember()
        response = RedirectResponse(f"{self.prefix}/", 303)
        response.set_cookie(_COOKIE, self.key, path=self.prefix, httponly=True, samesite="lax")
        return response


class ConsoleGuard(Guard):
    def __init__(self, app: ASGIApp, token: str, access: Access) -> None:
        super().__init__(app, access.port, token)
        self._access = access

    def admits(self, scope: Scope) -> bool:
        if super().admits(scope):
            return True
        if scope["type"] != "http":
            return False
        request, access = Request(scope), self._access
        if scope["path"] == f"{access.prefix}/enter" and access.redeem(
            request.query_params.get("ticket", "")
        ):
            return True
        return same_secret(request.cookies.get(_COOKIE, ""), access.key)

    def unauthorized(self, scope: Scope) -> ASGIApp:
        if scope.get("method") != "GET":
            return super().unauthorized(scope)
        text = "This link has been used or has expired. Run `ok gui --attach` in the project for a new one."
        return PlainTextResponse(text, 401)
