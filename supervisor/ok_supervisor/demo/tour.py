"""Developing the demo's task over MCP, as an agent would, and then running it without."""

import contextlib
import json
import shutil
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import anyio
import httpx2
import psutil
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from ok_protocol.errors import Code, Refusal
from ok_supervisor.api import client as operator
from ok_supervisor.api.records import Record, discover_mcp_servers
from ok_supervisor.desktop.target_host import launched_application
from ok_supervisor.project import Project

_OK = [sys.executable, "-m", "ok"]
_TASK = "src.tasks.enable_option.EnableOptionTask"


class DemoFailed(Exception):
    pass


def tour(root: Path) -> None:
    template = Path(__file__).with_name("project")
    for file in template.rglob("*.py"):
        (root / file.relative_to(template)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, root / file.relative_to(template))
    print(f"1. Made a project in {root}")
    try:
        with _supervisor(root) as server:
            print(f"2. Started a supervisor at {server['url']}")
            if failure := anyio.run(_develop, server):
                raise failure
        print("7. Stopped the supervisor. Now with no MCP: ok run_task EnableOptionTask")
        done = subprocess.run([*_OK, "run_task", "EnableOptionTask"], cwd=root, capture_output=True)
        if done.returncode:
            raise DemoFailed(done.stderr.decode(errors="replace"))
        print("   " + done.stdout.decode(errors="replace").splitlines()[-1])
    finally:
        _close_application(root)
    print(f"Done. Each run's record, log and frames are in {root / 'logs' / 'mcp'}")


async def _develop(server: Record) -> DemoFailed | None:
    async with _connect(server) as client:
        try:
            await _steps(client)
        except DemoFailed as failure:
            return failure
    return None


async def _steps(client: Client) -> None:
    async def call(tool: str, expect: str = "succeeded", **arguments: Any) -> Any:
        result = await client.call_tool(tool, arguments)
        text = getattr(result.content[0], "text", "")
        if result.is_error or json.loads(text).get("state", expect) != expect:
            raise DemoFailed(f"{tool}: {text}")
        return json.loads(text)

    async def run_the_task() -> None:
        began = time.perf_counter()
        record = await call("run_task", task_id=_TASK, wait=50)
        print(f"   succeeded in {time.perf_counter() - began:.2f} s: {record['log_path']}")

    label = {"text": "Show details"}
    opened = await call("act", steps=[{"click": {"text": "Settings"}}, {"expect": label}])
    x, y, _, height = opened["found"][-1]["bbox"]
    checkbox = [x - 36, y + height // 2 - 15, 32, 30]
    await call("add_template", name="show_details_off", bbox=checkbox)
    ticked = await call("act", steps=[{"click": label}])
    print(f"3. Opened Settings and ticked the box with act: {ticked['path']}")
    template = await call("add_template", name="show_details_on", bbox=checkbox)
    print(f"4. Kept both states of the box as features: {template['crop']}")
    print("5. Running the task three times, each with its reset and check")
    for _ in range(3):
        await run_the_task()
    hung = await call("run_task", "running", file_path="attempts/hang.py", wait=0.5)
    print("6. Started a task that hangs on purpose, and stopping it")
    stopped = await call("stop_task", "cancelled", run_id=hung["run_id"], wait=50)
    print(f"   cancelled at hang.py:{stopped['failure']['line']}. {stopped['error']}")
    print("   The same connection runs the task again")
    await run_the_task()


@contextlib.asynccontextmanager
async def _connect(server: Record) -> AsyncIterator[Client]:
    headers = {"Authorization": f"Bearer {server['token']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False) as http,
        Client(streamable_http_client(server["url"], http_client=http)) as client,
    ):
        yield client


@contextlib.contextmanager
def _supervisor(root: Path) -> Iterator[Record]:
    command = [*_OK, "mcp", "--port", "0"]
    with subprocess.Popen(
        command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout
            if not process.stdout.readline():
                raise Refusal(Code.NO_SUPERVISOR, "The demo's supervisor did not start.")
            yield discover_mcp_servers(root)[0]
        finally:
            if live := operator.Client.find(Project(root)):
                live.call("stop_supervisor")
            else:
                process.terminate()


def _close_application(root: Path) -> None:
    """On a shared desktop it outlives the supervisor, which noted the process that it launched."""
    if found := launched_application(Project(root)):
        process, _ = found
        with contextlib.suppress(psutil.Error):
            for each in [*process.children(), process]:
                each.kill()
