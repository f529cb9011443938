"""The operator API: `POST /api/<operation>` with the arguments as a JSON object."""

import json

import anyio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ok_protocol.errors import Code, Refusal
from ok_supervisor.operations.calls import Call

_CLIENT_CLOSED_REQUEST = 499


def operation_route(call: Call) -> Route:
    async def call_operation(request: Request, content: bytes) -> Response:
        try:
            try:
                arguments = json.loads(content or b"{}")
            except ValueError as error:
                raise Refusal(Code.BAD_ARGUMENT, f"The body is not JSON: {error}") from None
            body, status = {"result": await call(request.path_params["name"], arguments)}, 200
        except Refusal as refusal:
            body, status = {"code": refusal.code, "message": refusal.message}, 400
        return Response(json.dumps(body), status, media_type="application/json")

    async def handle_request(request: Request) -> Response:
        content = await request.body()
        if request.path_params["name"] != "bridged":
            return await call_operation(request, content)
        # The stdio bridge cancels a tool call by closing its connection.
        response = Response(status_code=_CLIENT_CLOSED_REQUEST)
        async with anyio.create_task_group() as group:
            group.start_soon(_cancel_on_disconnect, request, group.cancel_scope)
            response = await call_operation(request, content)
            group.cancel_scope.cancel()
        return response

    return Route("/api/{name}", handle_request, methods=["POST"])


async def _cancel_on_disconnect(request: Request, scope: anyio.CancelScope) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
