"""The checks that every request passes before any route sees it."""

import hmac

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


class Guard:
    """Admits a request that is addressed to this port, from no other site, with the token."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._origins = {f"http://{host}" for host in self._hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        await (refusal or self._app)(scope, receive, send)

    def admits(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and same_secret(token.strip(), self._token)

    def unauthorized(self, scope: Scope) -> ASGIApp:
        message = "Send 'Authorization: Bearer <token>', with the token in the connection record."
        return _refuse(401, "unauthorized", message)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        if headers.get("host", "").lower() not in self._hosts:
            return _refuse(421, "bad_host", f"Address this server as {min(self._hosts)}.")
        if not self._origins.issuperset(headers.getlist("origin")):
            return _refuse(403, "bad_origin", "Pages from other origins may not call this server.")
        return None if self.admits(scope) else self.unauthorized(scope)


def _refuse(status: int, code: str, message: str) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"code": code, "message": message}, status, headers)
