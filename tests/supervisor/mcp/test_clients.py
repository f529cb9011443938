"""The rules of the clients that the quick start names, and `ok init --client`."""

import contextlib
import json
import sys
import tomllib

import anyio
import pytest
from mcp import Client, StdioServerParameters

from ok_protocol.errors import Refusal
from ok_supervisor.api import http
from ok_supervisor.api.client import Client as OperatorClient
from ok_supervisor.operations.calls import in_time
from ok_supervisor.project import Project
from support.runtime import Connection, task_source


def nodes(schema):
    yield from [schema] if isinstance(schema, dict) else []
    for inner in schema.values() if isinstance(schema, dict) else schema:
        yield from nodes(inner) if isinstance(inner, dict | list) else []


def test_every_schema_keeps_to_the_clients_rules(shared):
    connection = shared.connection
    tools = connection.portal.call(connection.client.list_tools).tools
    for tool in tools:
        schema = tool.input_schema
        assert schema["type"] == "object" and not {"anyOf", "oneOf", "allOf"} & schema.keys()
        arrays = [node for node in nodes(schema) if node.get("type") == "array"]
        assert all("items" in node and "prefixItems" not in node for node in arrays), (
            tool.name
        )  # VS Code
        assert len(json.dumps(schema, separators=(",", ":"))) < 5000, tool.name  # Codex
        assert len(tool.description) <= 1024 and len(tool.name) <= 64
    asks = {
        t.name for t in tools if t.annotations.destructive_hint or t.annotations.open_world_hint
    }
    assert {"run_task", "act"} <= asks and not {"screenshot", "get_run_status"} & asks
    assert len(connection.client.instructions) <= 2048


def test_a_call_ends_before_its_client_gives_up(shared):
    shared.project.write("slow.py", task_source("self.sleep(60)"))
    call = OperatorClient.require(Project(shared.project.root)).call
    # As if starting the supervisor had taken all but 2 s. The agent still learns the run's id.
    record = call(
        "bridged", tool="run_task", arguments={"file_path": "slow.py", "wait": 50}, seconds=2
    )
    assert record["state"] in ("queued", "running")
    shared("stop_task", run_id=record["run_id"], wait=50)
    with pytest.raises(Refusal, match="may still be at work"):
        anyio.run(in_time, lambda *_: anyio.sleep_forever(), "screenshot", {}, 0.01)


def test_a_port_that_hyper_v_has_reserved_is_passed_over(monkeypatch):
    """Binding one gives error 10013: WSL #5514."""
    real, reserved = http.socket.create_server, PermissionError(13, "forbidden")
    reserved.winerror = 10013

    def create_server(address):
        if address[1] < 50_100:
            raise reserved
        return real((address[0], 0))

    monkeypatch.setattr(http.socket, "create_server", create_server)
    http.listen(50_000).close()


@pytest.mark.same_everywhere
def test_init_merges_a_working_connection_into_each_clients_file(project):
    project.write(
        ".vscode/mcp.json",
        '\ufeff{"inputs": [1], "servers": {"other": {}, "ok": {"env": {"A": "b"}}}}',
    )
    project.write(".codex/config.toml", '# mine\nmodel = "x"\n[mcp_servers.other]\ncommand = "y"\n')
    asked = [word for name in ("vscode", "cursor", "codex") for word in ("--client", name)]
    assert project.cli("init", *asked).stdout.count("merged") == 2
    assert "merged" not in project.cli("init", *asked).stdout
    read = lambda name: (project.root / name).read_text("utf-8")
    vscode, codex = json.loads(read(".vscode/mcp.json")), tomllib.loads(read(".codex/config.toml"))
    assert vscode["inputs"] and vscode["servers"]["ok"]["env"] and "other" in vscode["servers"]
    assert "# mine" in read(".codex/config.toml") and codex["mcp_servers"]["other"]
    cursor = json.loads(read(".cursor/mcp.json"))["mcpServers"]["ok"]
    assert cursor["args"] == vscode["servers"]["ok"]["args"] == codex["mcp_servers"]["ok"]["args"]
    assert cursor["command"] == sys.executable
    with contextlib.closing(Connection(Client(StdioServerParameters(**cursor)))) as connection:
        assert "develop" in connection.client.instructions

    project.write(".cursor/mcp.json", "// a comment\n{}")
    refused = project.cli("init", "--client", "cursor")
    assert (
        refused.returncode == 2 and "comments" in refused.stderr and '"--stdio"' in refused.stderr
    )
    assert read(".cursor/mcp.json") == "// a comment\n{}"


def test_piped_output_is_utf_8_whatever_the_code_page(project):
    project.environment["PYTHONIOENCODING"] = "cp1252"
    assert "我的 project" in project.cli("stop").stdout
