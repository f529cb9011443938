"""`ok mcp --stdio`, through the official client."""

import contextlib
import json
import subprocess
import sys

import psutil
import pytest
from mcp import Client, StdioServerParameters

from ok.core.mcp_server import discover_mcp_servers
from support.desktop import WINDOWS, until
from support.runtime import Connection, Refused, alive, log_of, task_source


@pytest.fixture
def bridge(project):
    with contextlib.ExitStack() as stack:
        stack.callback(project.cli, "stop")

        def bridge(*options):
            arguments = [
                "-m",
                "ok",
                "mcp",
                "--stdio",
                "--port",
                "0",
                "--project",
                str(project.root),
                *options,
            ]
            server = StdioServerParameters(
                command=sys.executable, args=arguments, env=project.environment
            )
            return stack.enter_context(contextlib.closing(Connection(Client(server))))

        yield bridge


def test_it_starts_a_supervisor_shares_it_and_outlives_it(project, bridge):
    project.write("noisy.py", task_source("os.write(1, b'not JSON')\ninput()"))
    one, other = bridge(), bridge()
    assert "develop" in one.client.instructions
    record = one("run_task", file_path="noisy.py", wait=50)
    assert "not JSON" in log_of(record)
    first = other("get_runtime_status")["supervisor_pid"]
    assert [server["pid"] for server in discover_mcp_servers([project.root])] == [first]
    one.close()
    # On Windows, this client has its server in a job that ends all its members as it closes.
    assert other("get_runtime_status")["supervisor_pid"] == first
    psutil.Process(first).kill()
    until(lambda: not alive(first))
    assert other("get_run_status", run_id=record["run_id"]) == record
    with pytest.raises(Refused, match="unknown_run"):
        other("get_run_status", run_id="nope")


@pytest.mark.same_everywhere
def test_a_supervisor_that_it_started_ends_once_it_is_left_idle(project, bridge):
    client = bridge("--idle-exit", "8" if WINDOWS else "1.5")
    supervisor = psutil.Process(client("get_runtime_status")["supervisor_pid"])
    with pytest.raises(psutil.TimeoutExpired):
        supervisor.wait(3)
    client.close()
    until(lambda: not alive(supervisor), 30)


@pytest.mark.same_everywhere
def test_a_supervisor_that_cannot_start_is_explained(bridge):
    with pytest.raises(Refused, match="no module 'nowhere'"):
        bridge("--config", "nowhere:config")("list_tasks")


@pytest.mark.same_everywhere
def test_it_respects_a_console_whose_mcp_is_off(project, bridge):
    project.serve("gui", "--no-browser", connect=False)
    with pytest.raises(Refused, match=r"mcp_off.*Enable MCP Server"):
        bridge()("list_tasks")


@pytest.mark.same_everywhere
def test_it_does_not_turn_on_what_a_person_turned_off(project, bridge):
    project.write("configs/Basic Options.json", '{"Enable MCP Server": false}')
    with pytest.raises(Refused, match=r"mcp_off.*ok gui --attach"):
        bridge()("list_tasks")
    assert discover_mcp_servers([project.root]) == []


@pytest.mark.skipif(WINDOWS, reason="X11")
def test_it_finds_the_display_of_a_client_that_does_not_pass_it_on(project, display, app):
    project.configure(windows={"title": app.title})
    project.write(
        "client.py",
        """
        import sys, anyio
        from mcp import Client, StdioServerParameters
        async def main():
            arguments = ["-m", "ok", "mcp", "--stdio", "--port", "0", "--idle-exit", "1"]
            async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
                print((await client.call_tool("screenshot")).content[0].text)
                await client.call_tool("run_task", {"file_path": "env.py", "wait": 50})
        anyio.run(main)""",
    )
    project.write("env.py", task_source("Path('env').write_text(str(dict(os.environ)))"))
    environment = project.environment | display.environment | {"LC_PAPER": "C", "CLIENTS_KEY": "k"}
    output = subprocess.check_output(
        [sys.executable, "client.py"], cwd=project.root, env=environment
    )
    project.cli("stop")
    assert json.loads(output)["width"] == 480
    seen = (project.root / "env").read_text()
    assert "LC_PAPER" in seen and "CLIENTS_KEY" not in seen
