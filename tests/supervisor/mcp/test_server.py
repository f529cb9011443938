"""The port, the guard, connection records and discovery."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import httpx2
import psutil
import pytest

from ok.core.mcp_server import discover_mcp_servers
from ok_protocol.errors import Refusal
from ok_supervisor.api.http import listen
from support.desktop import WINDOWS, until
from support.runtime import Project, alive, log_of, take_the_last_port


def port_of(record):
    return httpx2.URL(record["url"]).port


def post(url, **headers):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"Accept": "application/json, text/event-stream", **headers}
    return httpx2.post(url, json=body, headers=headers, trust_env=False)


@pytest.fixture(params=["mcp", "other route", "operator"])
def endpoint(request, shared):
    if request.param == "operator":
        record = json.loads((shared.project.root / "logs/runtime/supervisor.json").read_bytes())
        return f"{record['url']}/api/status", record["token"]
    return shared.record["url"] + ("" if request.param == "mcp" else "/elsewhere"), shared.record[
        "token"
    ]


@pytest.mark.same_everywhere
def test_every_route_checks_the_token_the_host_and_the_origin(endpoint):
    url, token = endpoint
    good = {"Authorization": f"Bearer {token}"}
    port = httpx2.URL(url).port
    assert post(url).status_code == 401
    assert post(url, Authorization="Bearer wrong").status_code == 401
    assert post(url, **good, Host=f"example.test:{port}").status_code == 421
    for origin in (
        "http://example.test",
        f"http://127.0.0.1:{port + 1}",
        "http://localhost",
        "null",
    ):
        assert post(url, **good, Origin=origin).status_code == 403
    admitted = {"elsewhere": 404, "status": 400, "mcp": 200}[url.rpartition("/")[2]]
    assert post(url, **good, Origin=f"http://localhost:{port}").status_code == admitted


def test_it_listens_on_ipv4_loopback_only(shared):
    listening = [
        c for c in psutil.Process(shared.pid).net_connections("tcp") if c.status == "LISTEN"
    ]
    assert {c.laddr.ip for c in listening} == {"127.0.0.1"}


def test_the_default_port_is_8765_and_a_taken_port_gives_way_to_the_next(project):
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(socket.create_server(("127.0.0.1", 8765)))
        assert 8765 < port_of(project.serve("mcp").record) < 8785


def test_the_port_search_ends_at_65535():
    with (
        take_the_last_port(listen),
        pytest.raises(Refusal, match="Every port from 65535 up is taken"),
    ):
        listen(65535)


def test_another_bind_error_is_reported_at_once(monkeypatch):
    tried = []

    def refuse(address):  # root may bind any port, so a real refusal cannot be had everywhere
        tried.append(address)
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(Refusal, match="Permission denied"):
        listen(80)
    assert len(tried) == 1


def test_the_records_are_private_and_complete(shared):
    folder = shared.project.root / "logs/mcp"
    path = folder / "connections" / f"{shared.pid}-{port_of(shared.record)}.json"
    assert json.loads(path.read_bytes()) == json.loads((folder / "connection.json").read_bytes())
    assert shared.record.keys() == {
        "url",
        "token",
        "pid",
        "process_start_time",
        "project_directory",
    }
    assert shared.record["project_directory"] == str(shared.project.root)
    for private in (path, folder / "connection.json", folder.parent / "runtime/supervisor.json"):
        if WINDOWS:
            import win32security as security

            descriptor = security.GetFileSecurity(str(private), security.DACL_SECURITY_INFORMATION)
            acl = descriptor.GetSecurityDescriptorDacl()
            granted = {
                security.ConvertSidToStringSid(acl.GetAce(n)[2]) for n in range(acl.GetAceCount())
            }
            assert len(granted - {"S-1-5-18"}) == 1 and "S-1-1-0" not in granted  # not Everyone
        else:
            assert private.stat().st_mode & 0o777 == 0o600


@pytest.mark.same_everywhere
def test_a_token_is_new_at_each_start_unless_it_is_given_and_reaches_no_log(project):
    tokens = []
    for given in (None, None, "a-stable-token"):
        if given:
            project.environment["OK_SCRIPT_MCP_TOKEN"] = given
        server = project.serve()
        tokens.append(server.record["token"])
        assert "PATH" in log_of(server.run("print(dict(os.environ))"))
        server.close()
    assert tokens[0] != tokens[1] and tokens[2] == "a-stable-token"
    written = [*project.root.rglob("*.log"), *project.root.rglob("status.json"), server.output]
    assert not [path for path in written for token in tokens if token.encode() in path.read_bytes()]


@pytest.mark.skipif(WINDOWS, reason="needs git")
@pytest.mark.parametrize("artifacts", ["logs/mcp", "evidence"])
def test_nothing_that_it_writes_can_be_committed_by_accident(project, artifacts):
    project.configure(mcp={"artifact_directory": artifacts})
    project.serve(artifacts=artifacts).run()
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    listed = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-standard"], cwd=project.root, text=True
    )
    assert set(listed.split()) - {"evidence/.gitignore"} == {"attempt.py", "src/config.py"}


def test_discovery_ignores_what_is_missing_malformed_or_stale(shared, tmp_path, monkeypatch):
    good, folder = shared.record, tmp_path / "logs/mcp/connections"
    folder.mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as someone_elses:
        bad = [
            good | {"pid": 2**22 + 12345},
            good | {"pid": None},
            good | {"process_start_time": good["process_start_time"] - 100},
            good | {"url": f"http://127.0.0.1:{someone_elses.getsockname()[1]}/mcp"},
            good | {"url": f"http://example.test:{port_of(good)}/mcp"},
            good | {"token": ""},
            {"url": good["url"]},
            [],
        ]
        for number, record in enumerate(bad):
            (folder / f"{number}.json").write_text(json.dumps(record))
        (folder / "cut.json").write_text('{"url": ')
        assert discover_mcp_servers([tmp_path, tmp_path / "missing"]) == []
        someone_elses.setblocking(False)
        with pytest.raises(BlockingIOError):  # nothing was sent to it
            someone_elses.accept()
    (folder.parent / "connection.json").write_text(json.dumps(good))
    assert (
        discover_mcp_servers([tmp_path])
        == discover_mcp_servers([tmp_path, shared.project.root])
        == [good]
    )
    monkeypatch.chdir(shared.project.root)
    assert discover_mcp_servers() == [good]


@pytest.mark.same_everywhere
def test_two_projects_run_side_by_side_even_in_one_artifact_directory(tmp_path):
    artifacts = str(tmp_path / "both")
    with contextlib.ExitStack() as stack:
        projects = [stack.enter_context(contextlib.closing(Project(tmp_path / n))) for n in "ab"]
        for project in projects:
            project.configure(mcp={"artifact_directory": artifacts, "port": 18765})
        one, other = (project.serve("mcp", artifacts=artifacts) for project in projects)
        busy = one.begin()
        assert other.result("return os.getcwd()") == str(projects[1].root)
        assert one("get_run_status", run_id=busy["run_id"])["state"] == "running"
        found = discover_mcp_servers([projects[0].root], artifacts)
        assert {record["url"] for record in found} == {one.record["url"], other.record["url"]}
        assert len(found) == 2
        assert json.loads((tmp_path / "both/connection.json").read_bytes()) == other.record
        other.close()
        assert discover_mcp_servers([projects[0].root], "../both") == [one.record]


def test_a_second_supervisor_names_the_first(shared):
    done = shared.project.cli("mcp", "--port", "0")
    assert done.returncode == 2 and f"pid {shared.pid}" in done.stderr
    assert shared.result("return 1") == 1


@pytest.mark.skipif(WINDOWS, reason="POSIX signals")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_and_no_record(project, ending):
    project.configure(windows={"private_display": True})
    server = project.serve()
    record = server.begin(
        reset_to_start="subprocess.Popen(['sleep', '600'])", top="import subprocess"
    )
    family = until(
        lambda: len(found := server.descendants()) >= 4 and found
    )  # and the spare, and Xvfb
    server.process.send_signal(ending)
    assert server.process.wait(20) == 0
    until(lambda: not any(map(alive, family)))
    assert list(project.root.glob("logs/mcp/connections/*")) == []
    assert discover_mcp_servers([project.root]) == []
    assert (
        json.loads((project.root / "logs/mcp" / record["run_id"] / "status.json").read_bytes())[
            "state"
        ]
        == "cancelled"
    )


@pytest.mark.skipif(WINDOWS, reason="POSIX signals")
@pytest.mark.parametrize("command", [["mcp", "--port", "0"], ["smoke"]])
def test_a_signal_while_it_starts_ends_it_too(project, command):
    project.write(
        "config.py", "import pathlib, time\npathlib.Path('booting').touch()\ntime.sleep(600)"
    )
    with project.start(*command) as process:
        until((project.root / "booting").exists)
        family = psutil.Process(process.pid).children()
        process.terminate()
        process.communicate(timeout=20)
    assert process.returncode == 130 and not any(map(alive, family))


@pytest.mark.same_everywhere
def test_the_link_answers_no_stranger(shared):
    import zmq

    ports = [
        c.laddr.port
        for c in psutil.Process(shared.pid).net_connections("tcp")
        if c.status == "LISTEN"
    ]
    operator = json.loads((shared.project.root / "logs/runtime/supervisor.json").read_bytes())
    (port,) = set(ports) - {port_of(shared.record), port_of(operator)}
    record = shared.begin()
    with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
        stranger.linger = 0
        stranger.connect(f"tcp://127.0.0.1:{port}")
        for generation in range(10):
            stranger.send_multipart(
                [b"%d" % generation, b'{"type": "outcome", "state": "succeeded"}']
            )
        assert not stranger.poll(300)
    assert shared("stop_task", run_id=record["run_id"], wait=50)["state"] == "cancelled"


@pytest.mark.same_everywhere
def test_the_supervisor_starts_without_numpy_and_ok_without_anything():
    code = """
import sys, ok
assert not {"numpy", "pydantic", "fastmcp"} & sys.modules.keys()
import ok_supervisor.app.start, ok_supervisor.mcp.server, ok_supervisor.operations.operator
assert not {"numpy", "cv2", "ok_worker"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ)
