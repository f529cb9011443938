"""Honouring `notifications/cancelled` over stateless HTTP.

Protocol versions before 2026-07-28 send it as a request of its own, and with no session the SDK
cannot match that to the call.
"""

import contextlib
import json
from typing import Any

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class CancellationMiddleware:
    """Owns the tool calls in flight, by their JSON-RPC ids."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._calls: dict[anyio.CancelScope, Any] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        try:
            body = await Request(scope, receive).body()
        except ClientDisconnect:
            return
        method, request_id = _parse_message(body)
        if method == "notifications/cancelled":
            calls = [call for call, call_id in self._calls.items() if call_id == request_id]
            if len(calls) == 1:  # otherwise several clients use that id, and the sender is unknown
                calls[0].cancel()
        unread_messages: list[Message] = [{"type": "http.request", "body": body}]

        async def replay_body() -> Message:
            return unread_messages.pop() if unread_messages else await receive()

        with anyio.CancelScope() as call:
            if method == "tools/call":
                self._calls[call] = request_id
            try:
                await self._app(scope, replay_body, send)
            finally:
                self._calls.pop(call, None)


def _parse_message(body: bytes) -> tuple[Any, Any]:
    """Return the method, and the id of the request that the message is or cancels."""
    with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
        message = json.loads(body)
        is_cancellation = message["method"] == "notifications/cancelled"
        return message["method"], message["params"]["requestId"] if is_cancellation else message[
            "id"
        ]
    return None, None
