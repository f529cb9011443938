"""A project touches only its own screen, code and options, and its supervisor is never lost."""

import contextlib
import json
import shutil
import signal
import stat
import sys
import time
from pathlib import Path

import psutil
import pytest

from ok.core.mcp_server import discover_mcp_servers
from ok_supervisor.api.client import Client
from ok_supervisor.project import Project as Folder
from support.desktop import TARGET_APP, WINDOWS, App, until
from support.runtime import Project, Refused, alive, log_of, task_source

pytestmark = pytest.mark.same_everywhere
linux_only = pytest.mark.skipif(WINDOWS, reason="Linux")
ON = {"_enabled": True}


def operate(project, operation, **arguments):
    return Client.require(Folder(project.root)).call(operation, **arguments)


@linux_only
def test_on_create_works_on_the_private_display(project, display):
    project.environment |= display.environment
    before = display.run("xdotool", "getmouselocation")
    project.write(
        "t.py", task_source("return self.size", on_create="self.size = self.width\nself.move(7, 9)")
    )
    project.configure(
        windows={"private_display": True, "display_size": [500, 400]}, onetime_tasks=[["t", "Task"]]
    )
    assert project.serve()("run_task", task_id="t.Task", wait=50)["result"] == 500
    assert display.run("xdotool", "getmouselocation") == before


def test_a_config_that_is_away_for_a_moment_does_not_make_the_screen_the_target(on_screen, app):
    server, config = on_screen.serve(), on_screen.root / "src/config.py"
    server.result("self.click(200, 294)")
    config.rename(config.with_suffix(".away"))
    for _ in range(2):
        assert "config.py is gone" in server("act", steps=[{"type": "oops\n"}])["error"]
    config.with_suffix(".away").rename(config)
    assert server.result("return self.width") == 480 and app.events("down") == []


@linux_only
def test_a_moved_project_refuses_is_not_recreated_and_keeps_its_records(on_screen, app):
    server = on_screen.serve()
    failed = server.run("self.frame\nraise ValueError")
    running = server.begin("while True: self.screenshot(), self.send_key('a'), self.sleep(0.05)")
    with contextlib.closing(
        Project(on_screen.root.rename(on_screen.root.with_name("moved")))
    ) as moved:
        assert server.finish(running)["state"] in ("cancelled", "failed")
        for tool, arguments in [("act", {"steps": [{"type": "x"}]}), ("screenshot", {})]:
            with pytest.raises(Refused, match="was moved"):
                server(tool, **arguments)
        assert moved.cli("stop").returncode == 0 and server.process.wait(20) == 0
        assert not on_screen.root.exists()
        record = moved.serve()("get_run_status", run_id=failed["run_id"])
        paths = [record["log_path"], record["file_path"], record["failure"]["frame"]]
        assert all(Path(path).is_relative_to(moved.root) and Path(path).exists() for path in paths)


@pytest.mark.parametrize("release", ["this", "0.1.0"])
def test_a_copy_of_a_live_project_uses_its_own_files_and_leaves_the_original(
    on_screen, display, release
):
    on_screen.write("t.py", task_source("return 'original'"))
    server = on_screen.serve()
    passed = server("run_task", file_path="t.py", wait=50)
    live = server.begin("self.send_key_down('f9')\nprint('held')\nself.sleep(600)")
    until(lambda: "held" in log_of(live))
    root = shutil.copytree(
        on_screen.root, on_screen.root.with_name("staging"), ignore=shutil.ignore_patterns("*.lock")
    )
    if release == "0.1.0":
        for path in root.glob("logs/mcp/*/status.json"):
            path.write_text(json.dumps(json.loads(path.read_bytes()) | {"project_directory": None}))
        (root / "logs/runtime/open-runs" / live["run_id"]).write_bytes(
            live["artifact_directory"].encode()
        )
    copy = Project(root, display.environment)
    copy.write("t.py", task_source("assert False, 'the copy'"))
    assert discover_mcp_servers(root) == [] and "No supervisor" in copy.cli("stop").stdout
    assert "the copy" in copy.cli("run_task", "t.py").stderr
    assert "the copy" in copy.cli("replay", passed["run_id"]).stdout
    assert json.loads(Path(live["status_path"]).read_bytes())["state"] == "running"
    assert (
        display.held()
        and server("stop_task", run_id=live["run_id"], wait=50)["state"] == "cancelled"
    )


@pytest.mark.parametrize("mishap", ["clock", "clean"] if not WINDOWS else ["clock"])
def test_a_supervisor_is_found_after_a_step_of_the_clock_or_a_git_clean(project, mishap):
    project.configure()
    server, path = project.serve(), project.root / "logs/runtime/supervisor.json"
    if mishap == "clean":
        shutil.rmtree(project.root / "logs")
    else:  # the start time that the system gives has moved away from the recorded one
        record = json.loads(path.read_bytes())
        path.write_text(
            json.dumps(record | {"process_start_time": record["process_start_time"] - 9})
        )
    assert project.cli("mcp", "--port", "0").returncode == 2
    assert server.result("return 1") == 1 and until(lambda: discover_mcp_servers(project.root))
    assert "has stopped" in project.cli("stop").stdout and server.process.wait(20) == 0


def test_a_fault_in_the_core_is_logged_and_ends_the_supervisor(project):
    project.configure(windows={"title": "x", "launch": ["a\0b"]})
    assert "has a NUL" in project.cli("doctor").stdout
    project.configure()
    project.write(
        "site/sitecustomize.py",
        """
        import sys
        if "mcp" in sys.orig_argv:
            from ok_supervisor.workers.manager import WorkerManager
            real = WorkerManager._on_message
            WorkerManager._on_message = lambda self, w, m: real(self, w, m) if m.type != "notification" else 1 / 0
        """,
    )
    project.environment["PYTHONPATH"] = str(project.root / "site")
    server = project.serve()
    project.write("t.py", task_source("self.notification('boom')"))
    project.cli("run_task", "t.py")
    assert server.process.wait(40) != 0 and not Folder(project.root).is_locked()
    assert "ZeroDivisionError" in (project.root / "logs/supervisor.log").read_text(encoding="utf-8")


@pytest.mark.parametrize("victim", ["supervisor", "worker"])
def test_what_a_task_started_does_not_outlive_a_kill(project, victim):
    start = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'], start_new_session={}).pid"
    server = project.serve()
    pids = server.result(
        f"return [os.getpid(), {start.format(True)}, {start.format(False)}]",
        top="import subprocess",
    )
    processes = list(map(psutil.Process, pids))
    server.kill() if victim == "supervisor" else processes[0].kill()
    until(lambda: not any(map(alive, processes)), 5)


@linux_only
def test_ctrl_z_stops_the_clicking_and_lets_go(on_screen, app, display):
    on_screen.write(
        "t.py", task_source("self.send_key_down('shift')\nwhile True: self.click(9, 9)")
    )
    with on_screen.start("run_task", "t.py") as command:
        until(lambda: len(app.events("press")) > 3)
        command.send_signal(signal.SIGSTOP)  # what Ctrl+Z comes to
        try:
            until(lambda: not display.held())
            clicks = len(app.events("press"))
            time.sleep(0.5)
            assert len(app.events("press")) == clicks
        finally:
            command.send_signal(signal.SIGCONT)
        assert "was suspended" in command.communicate(timeout=30)[1] and command.returncode == 130


def test_two_projects_on_one_display_take_turns(tmp_path, display):
    texts = ["alpha " * 40, "12345 " * 40]
    with contextlib.ExitStack() as stack:
        apps = [
            stack.enter_context(contextlib.closing(App(display, geometry=f"480x320+{x}+99")))
            for x in (50, 600)
        ]
        servers = []
        for app in apps:
            project = stack.enter_context(
                contextlib.closing(Project(tmp_path / app.title, display.environment))
            )
            project.configure(windows={"title": app.title})
            servers.append(project.serve())
        body = (
            "for _ in range(3): self.click(450, 294), self.send_key('end'), self.input_text({!r})"
        )
        runs = [
            server.run(body.format(text), wait=0)
            for server, text in zip(servers, texts, strict=True)
        ]
        for server, run, app, text in zip(servers, runs, apps, texts, strict=True):
            assert server.finish(run)["state"] == "succeeded", log_of(run)
            until(lambda app=app, text=text: app("entry.get()") == text * 3)


@linux_only
def test_a_kill_in_mid_typing_leaves_caps_lock_as_it_was(on_screen, app, display):
    server = on_screen.serve()
    server.result("self.send_key('capslock')")
    try:
        server.begin("self.input_text('ab' * 5000)")
        until(lambda: "Caps Lock:   off" in display.run("xset", "q"))
        on_screen.cli("kill")
        assert "Caps Lock:   on" in display.run("xset", "q")
    finally:
        server.result("self.send_key('capslock')")


def export_task(limit=1):
    return task_source(
        "self.config['Runs'] += 1\nreturn dict(self.config)",
        name="Export",
        default_config={"Limit": limit, "Runs": 0},
    )


@pytest.mark.parametrize(
    "billing_is", [["billing", "payroll"], ["billing"]], ids=["above", "instead"]
)
def test_a_namesake_does_not_take_another_tasks_options(project, billing_is):
    project.write("payroll.py", export_task()), project.write("billing.py", export_task(2))
    project.write("configs/Export.json", '{"Limit": 99}')
    project.configure(onetime_tasks=[["payroll", "Export"]])
    server = project.serve()
    project.configure(onetime_tasks=[[module, "Export"] for module in billing_is])
    assert server("run_task", task_id="billing.Export", wait=50)["result"] == {
        "Limit": 2,
        "Runs": 1,
    }
    (project.root / "payroll.py").rename(project.root / "wages.py")
    project.configure(onetime_tasks=[["billing", "Export"], ["wages", "Export"]])
    assert server("run_task", task_id="wages.Export", wait=50)["result"] == {"Limit": 99, "Runs": 1}


def test_options_that_could_be_either_namesakes_are_given_to_neither(project):
    project.write("payroll.py", export_task()), project.write("billing.py", export_task(2))
    project.write("configs/Export.json", '{"Limit": 99}')
    project.configure(onetime_tasks=[["billing", "Export"], ["payroll", "Export"]])
    server = project.serve()
    assert all("could be the options of" in task["error"] for task in server("list_tasks"))
    (project.root / "configs/Export.json").rename(project.root / "configs/payroll.Export.json")
    assert [task["options"]["Limit"] for task in server("list_tasks")] == [2, 99]


def test_copies_of_the_options_save_nothing_and_a_save_respects_the_file(project):
    body = """
        for copied in (copy.copy(self.config), copy.deepcopy(self.config)):
            copied['Limit'] = 0
        self.config.update(dict(self.config, Runs=7))"""
    project.write(
        "t.py", task_source(body, top="import copy", default_config={"Limit": 1, "Runs": 0})
    )
    project.configure(onetime_tasks=[["t", "Task"]])
    real, link = project.write("kept/options.json", "{}"), project.root / "configs/Task.json"
    link.parent.mkdir()
    real.chmod(0o640)
    real = real.rename(link) if WINDOWS else link.symlink_to(real) or real
    assert project.cli("run_task", "Task", "--param", "Limit=5").returncode == 0
    assert json.loads(real.read_bytes()) == {"Runs": 7}
    assert WINDOWS or (link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640)
    real.write_text('{"limit": 5}')
    assert "'limit' must be spelt 'Limit'" in project.cli("run_task", "Task").stderr


def test_triggers_and_the_console_follow_an_edit_to_the_options_file(project):
    parts = {"base": "TriggerTask", "default_config": {"Name": "old"}}
    project.write("t.py", task_source("Path(self.config['Name']).touch()", **parts))
    project.configure(trigger_tasks=[["t", "Task"]])
    project.serve(), project.cli("scheduler", "start")
    for name in ("first", "second"):
        project.write("configs/Task.json", json.dumps(ON | {"Name": name}))
        until((project.root / name).exists)
        until(
            lambda name=name: operate(project, "overview")["tasks"][0]["options"] == {"Name": name}
        )
    project.write("configs/Task.json", "{")
    until(lambda: "not UTF-8 JSON" in project.cli("status").stdout)


def test_a_subclass_runs_its_edited_base(project):
    project.write("middle.py", "from base import Base\nclass Middle(Base): pass")
    project.write("child.py", "from middle import Middle\nclass Child(Middle): pass")
    project.write("file.py", "import base\nclass Task(base.Base): pass")
    project.write("base.py", task_source("return 0", name="Base"))
    project.configure(onetime_tasks=[["base", "Base"], ["child", "Child"]])
    server = project.serve()
    for version, task in enumerate([{"task_id": "child.Child"}, {"file_path": "file.py"}], 1):
        project.write("base.py", task_source(f"return {version}", name="Base"))
        assert server("run_task", wait=50, **task)["result"] == version


@pytest.mark.parametrize("private", [False] if WINDOWS else [False, True])
def test_an_edited_launch_starts_the_new_application_or_says_why_not(project, display, private):
    project.environment |= display.environment
    server, launched = None, []
    try:
        for width in (400, 300):
            launch = [sys.executable, TARGET_APP, "relaunched", f"{width}x200+9+9"]
            project.configure(
                windows={"title": "relaunched", "launch": launch, "private_display": private}
            )
            server = server or project.serve()
            record = server.run("return self.width")
            launched += [p for p in server.descendants() if alive(p) and TARGET_APP in p.cmdline()]
        assert record["result"] == (300 if private else 400)
        assert "windows.launch has changed" in record["notes"][0]
    finally:
        for process in filter(alive, launched):
            process.kill()


@linux_only
def test_the_targets_log_is_capped_and_keeps_its_end(project):
    flood = "for _ in range(300): print('x' * 100_000)\nprint('the end')\nexit(3)"
    project.configure(
        windows={"title": "none", "launch": [sys.executable, "-c", flood], "private_display": True}
    )
    assert "code 3" in project.serve().run()["error"]
    until(lambda: (project.root / "logs/target.log").read_bytes().endswith(b"the end\n"))
    assert sum(path.stat().st_size for path in project.root.glob("logs/target.log*")) <= 10 << 20


def test_queries_wait_for_a_trigger_to_finish_its_steps(project):
    body = "with open('steps', 'a') as f: f.write('(')\nself.sleep(0.3), time.sleep(1.2), self.sleep(0.1)\nwith open('steps', 'a') as f: f.write(')')"
    project.write("t.py", task_source(body, base="TriggerTask", default_config=ON | {"N": 0}))
    project.write("steps", "")
    project.configure(trigger_tasks=[["t", "Task"]], worker={"stop_grace": 0.2})
    server, steps = project.serve(), project.root / "steps"
    worker = server.worker_pid
    project.cli("scheduler", "start")
    for number in (1, 2):
        until(lambda: steps.read_text().endswith("("))
        operate(project, "set_options", task_id="t.Task", values={"N": number})
    assert "((" not in steps.read_text() and server.worker_pid == worker
    assert server.result("return 1") == 1


def test_a_failing_trigger_shows_in_the_status_and_an_odd_interval_stops_no_other(project):
    source = task_source("Path('ran').touch()", name="Good", base="TriggerTask", default_config=ON)
    source += task_source(
        name="Bad", base="TriggerTask", default_config=ON, trigger_interval=["soon"]
    )
    project.write("t.py", source + "Good.trigger_interval = None")
    project.configure(trigger_tasks=[["t", "Bad"], ["t", "Good"]])
    project.serve(), project.cli("scheduler", "start")
    until((project.root / "ran").exists)
    until(lambda: "t.Bad: ValueError: trigger_interval must be" in project.cli("status").stdout)


def test_a_fault_of_ours_in_a_query_is_logged_and_not_blamed_on_the_caller(project):
    server = project.serve()
    server.result(
        "from ok_worker.vision.authoring import export\nexport.generate_templates = lambda *a: {}['oops']"
    )
    with pytest.raises(Refused, match="internal: KeyError"):
        server("generate_templates")
    assert "oops" in (project.root / "logs/app.log").read_text(encoding="utf-8")
