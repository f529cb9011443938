"""`ok run_task`, `ok smoke` and the operators' commands."""

import json
import re
import signal
import sys
from xml.etree import ElementTree

import pytest

from ok_protocol.errors import Refusal
from ok_supervisor.app.options import ServeOptions
from ok_supervisor.app.start import supervise
from ok_supervisor.cli.main import COMMANDS
from ok_supervisor.project import Project as Folder
from support.desktop import WINDOWS, until
from support.runtime import Project, alive, task_source


@pytest.fixture
def project(project):
    source = task_source(
        "print('hello')\nreturn os.getppid()", name="Good", reset_to_start="print('@reset')"
    )
    source += task_source("raise ValueError('<bad> & \\x07')", name="Bad")
    source += task_source("print('waiting')\nPath('began').touch()\nself.sleep(600)", name="Long")
    project.write("tasks.py", source + "Good.name = 'A good task'")
    project.configure(onetime_tasks=[["tasks", name] for name in ("Good", "Bad", "Long")])
    return project


def test_a_standalone_run_leaves_a_record_calls_no_hooks_and_imports_no_mcp(project):
    project.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    done = project.cli("run_task", "A good task", "--config", "src.config:config", "--json")
    record = json.loads(done.stdout)
    assert (done.returncode, record["state"], record["task_id"]) == (0, "succeeded", "tasks.Good")
    assert "hello" in done.stderr and "@reset" not in done.stderr
    assert (
        json.loads((project.root / "logs/mcp" / record["run_id"] / "status.json").read_bytes())
        == record
    )
    imports = done.stderr + (project.root / "logs/supervisor.log").read_text(encoding="utf-8")
    modules = {line.split("|")[-1].strip().partition(".")[0] for line in imports.splitlines()}
    assert {"zmq", "uvicorn"} <= modules and not {"mcp", "fastmcp"} & modules
    assert record["run_id"] in project.cli("runs").stdout and "hello" in project.cli("logs").stdout


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["run_task", "Bad"], 1, "ValueError"),
        (["run_task", "Long", "--timeout", "3"], 1, "timeout"),
        (["run_task", "Missing"], 2, "tasks.Good"),
        (["run_task", "Good", "--config", "nowhere:config"], 2, "no module 'nowhere'"),
        (["run_task", "Good", "--config", "src.config:konfig"], 2, "Did you mean 'config'"),
        (["mcp", "--config", "src/config.py"], 2, "module:attribute"),
        (["mcp", "--port", "70000"], 2, "65535"),
        (["run_task"], 2, "NAME"),
        (["frobnicate"], 2, "frobnicate"),
        (["smoke", "Long", "Typo"], 2, "'Typo'"),
        (["status"], 2, "No supervisor is running"),
        (["logs", "nope"], 2, "no run 'nope'"),
    ],
)
def test_exit_codes(project, arguments, code, words):
    done = project.cli(*arguments)
    assert done.returncode == code and words in done.stderr, done
    assert "ok_supervisor" not in done.stderr


@pytest.mark.skipif(WINDOWS, reason="POSIX signals")
@pytest.mark.parametrize("live", [False, True])
def test_ctrl_c_cancels_the_run(project, live):
    if live:
        project.serve()
    with project.start("run_task", "Long", "--json") as process:
        until((project.root / "began").exists)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=20)
    assert (process.returncode, json.loads(out)["state"]) == (130, "cancelled")


@pytest.mark.parametrize("command", ["cancel", "stop"])
def test_an_operator_can_end_a_standalone_run(project, command):
    with project.start("run_task", "Long") as process:
        until((project.root / "began").exists, 60)
        assert project.cli("run_task", "Good").returncode == 2
        assert project.cli(command).returncode == 0
        process.communicate(timeout=20)
    assert process.returncode == 130


def test_reset_adds_the_hooks_and_stopping_nothing_is_no_error(project):
    assert "@reset" in project.cli("run_task", "Good", "--reset").stderr
    assert project.cli("stop").returncode == 0


def test_stopping_the_supervisor_cancels_a_run_that_was_handed_to_it(project):
    project.serve()
    with project.start("run_task", "Long") as process:
        until((project.root / "began").exists, 60)
        project.cli("stop")
        process.communicate(timeout=20)
    assert process.returncode == 130


def test_a_run_is_handed_to_the_live_supervisor(project):
    server = project.serve()
    record = json.loads(project.cli("run_task", "Good", "--json").stdout)
    assert server("get_runtime_status")["recent_runs"][0]["run_id"] == record["run_id"]
    project.write("other.py", "config = {}")
    assert "not other:config" in project.cli("run_task", "Good", "--config", "other:config").stderr


def test_the_operators_commands(project):
    server = project.serve()
    status = json.loads(project.cli("status", "--json").stdout)
    assert status == server("get_runtime_status") | {"mcp_url": server.record["url"]}
    assert server.record["token"] not in project.cli("status").stdout

    for command, forced in [("cancel", False), ("restart", False), ("kill", True)]:
        worker, record = (
            server.result("return os.getpid()"),
            server("run_task", task_id="tasks.Long"),
        )
        with project.start("logs", record["run_id"], "--follow") as follower:
            assert follower.stdout.readline() == "waiting\n"
            assert project.cli(command).returncode == 0
            assert "cancelled" in follower.communicate(timeout=20)[0]
        assert (server.finish(record)["forced"], alive(worker)) == (forced, command == "cancel")
    assert len(json.loads(project.cli("runs", "--limit", "4", "--json").stdout)) == 4
    assert project.cli("stop").returncode == 0
    assert server.process.wait(10) == 0


def test_smoke_resets_repeats_and_reports(project):
    project.write("file task.py", task_source())
    done = project.cli(
        "smoke", "Good", "Bad", "file task.py", "--repeat", "3", "--junit", "out/report.xml"
    )
    assert done.returncode == 1
    assert "Good: 3 of 3 passed (100%)" in done.stdout and "Bad: 0 of 3 passed" in done.stdout
    suites = ElementTree.parse(project.root / "out/report.xml").getroot()
    assert [(s.get("tests"), s.get("failures")) for s in suites] == [
        ("3", "0"),
        ("3", "3"),
        ("3", "0"),
    ]
    assert "<bad> &" in suites.find(".//failure").get("message")
    assert project.cli("smoke", "Good").returncode == 0
    assert "@reset" in project.cli("logs").stdout


@pytest.mark.skipif(WINDOWS, reason="needs a pseudo-terminal")
def test_smoke_shows_a_progress_bar_only_on_a_terminal(project):
    import os

    assert project.cli("smoke", "Good").stderr == ""
    screen, terminal = os.openpty()
    with project.start("smoke", "Good", "--repeat", "2", stderr=terminal) as process:
        process.communicate()
    assert b"2/2" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


def test_a_project_file_named_like_a_library_breaks_nothing(project):
    for name in ("zmq", "anyio", "queue"):
        project.write(f"{name}.py", "raise ImportError")
    assert project.cli("run_task", "Good").returncode == 0


def test_the_demo(project, tmp_path):
    project.environment |= dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(tmp_path))
    done = project.cli("demo")
    assert done.returncode == 0, done
    records = [
        json.loads(path.read_bytes())
        for path in sorted(tmp_path.glob("ok-demo-*/logs/mcp/*/status.json"))
    ]
    assert [record["state"] for record in records] == ["succeeded"] * 5 + ["cancelled"] + [
        "succeeded"
    ] * 2
    assert records[-1]["result"] == "Details: on"


def test_macos_is_told_where_it_works(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with (
        pytest.raises(Refusal, match=r"on macOS.*Windows or Linux"),
        supervise(Folder(tmp_path), ServeOptions("command")),
    ):
        pass


def test_help_describes_each_command_and_each_takes_a_project(project):
    project.environment["COLUMNS"] = "200"
    listing = project.cli("--help").stdout
    for group, commands in COMMANDS.items():
        assert group in listing
        for name, (_, summary) in commands.items():
            assert re.search(rf"{name} +{re.escape(summary)}", listing)
            action = ["set"] * (name == "secret")
            assert "--project" in project.cli(name, *action, "--help").stdout, name


def test_a_command_works_on_the_project_that_it_is_given(project, tmp_path):
    elsewhere = Project(tmp_path / "elsewhere")
    assert elsewhere.cli("run_task", "Good", "--project", str(project.root)).returncode == 0
    assert "succeeded" in elsewhere.cli("runs", "--project", str(project.root)).stdout
    assert list(elsewhere.root.iterdir()) == []


def test_clicks_are_printed_only_with_debug(on_screen, app):
    on_screen.write("t.py", task_source("self.click(5, 5)"))
    for debug in (False, True):
        on_screen.configure(windows={"title": app.title}, debug=debug)
        done = on_screen.cli("run_task", "t.py")
        assert done.returncode == 0 and ("DEBUG" in done.stdout + done.stderr) == debug
