"""A client that cancels a call stops the run which that call started."""

import json
import subprocess

import anyio
import httpx2
import pytest

from support.desktop import until
from support.runtime import task_source

STEPS = [{"click": {"at": [200, 294]}}, {"type": "before"}, {"sleep": 20}, {"type": "after"}]
OLD_PROTOCOL = "2025-06-18"


def build_message(method, params, **fields):
    return {"jsonrpc": "2.0", "method": method, "params": params, **fields}


def wait_for_final_state(server):
    def get_final_state():
        state = server.call_operator("status")["recent_runs"][0]["state"]
        return state in ("succeeded", "failed", "cancelled") and state

    return until(get_final_state, 40)


@pytest.mark.parametrize(
    ("tool", "state"),
    [("act", "cancelled"), ("run_task", "cancelled"), ("get_run_status", "succeeded")],
)
def test_the_official_client_cancels_over_http(on_screen, app, tool, state):
    server = on_screen.serve()
    body = "self.click(200, 294), self.input_text('before'), self.sleep(4)"
    on_screen.write("t.py", task_source(body))
    arguments = {"steps": STEPS} if tool == "act" else {"file_path": "t.py", "wait": 50}
    if tool == "get_run_status":
        arguments = {"run_id": server("run_task", file_path="t.py")["run_id"], "wait": 50}

    async def call_and_cancel():
        async with anyio.create_task_group() as group:
            group.start_soon(server.connection.client.call_tool, tool, arguments)
            await anyio.to_thread.run_sync(until, lambda: app("entry.get()") == "before")
            group.cancel_scope.cancel()

    server.connection.portal.call(call_and_cancel)
    assert wait_for_final_state(server) == state and app("entry.get()") == "before"


@pytest.mark.parametrize("method", ["notification", "disconnect"])
def test_a_client_of_an_older_protocol_cancels_over_http(on_screen, app, method):
    server = on_screen.serve()
    headers = {
        "Authorization": f"Bearer {server.record['token']}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": OLD_PROTOCOL,
    }
    call = build_message("tools/call", {"name": "act", "arguments": {"steps": STEPS}}, id=7)
    with (
        httpx2.Client(headers=headers, trust_env=False, timeout=60) as http,
        http.stream("POST", server.record["url"], json=call) as response,
    ):
        until(lambda: app("entry.get()") == "before")
        if method == "disconnect":
            response.close()
        else:
            http.post(
                server.record["url"],
                json=build_message("notifications/cancelled", {"requestId": 7}),
            )
        assert wait_for_final_state(server) == "cancelled" and app("entry.get()") == "before"


def test_a_client_cancels_over_stdio(on_screen, app):
    server = on_screen.serve()
    client_info = {"name": "test", "version": "1"}
    with on_screen.start("mcp", "--stdio", stdin=subprocess.PIPE) as bridge:

        def send_message(*arguments, **fields):
            print(json.dumps(build_message(*arguments, **fields)), file=bridge.stdin, flush=True)

        hello = {"protocolVersion": OLD_PROTOCOL, "capabilities": {}, "clientInfo": client_info}
        send_message("initialize", hello, id=1), bridge.stdout.readline()
        send_message("notifications/initialized", {})
        send_message("tools/call", {"name": "act", "arguments": {"steps": STEPS}}, id=2)
        until(lambda: app("entry.get()") == "before")
        send_message("notifications/cancelled", {"requestId": 2})
        assert wait_for_final_state(server) == "cancelled" and app("entry.get()") == "before"
