"""Triggers and the queue of one-time tasks, and how attempts and reloads take over from them."""

import json
import time

import pytest

from ok_protocol.errors import Refusal
from ok_supervisor.api.client import Client
from ok_supervisor.project import Project
from support.desktop import until
from support.runtime import task_source

ON = {"_enabled": True}


@pytest.fixture
def server(project):
    tick = "with open('ticks', 'a') as f: f.write('x')\nif Path('stuck').exists(): time.sleep(600)"
    source = task_source(tick, name="Tick", base="TriggerTask", default_config=ON)
    source += task_source("Path('off').touch()", name="Off", base="TriggerTask")
    source += task_source("self.sleep(600)", name="Long")
    source += task_source("with open('order', 'a') as f: f.write('short ')", name="Short")
    source += task_source(
        "Path('began').touch()\nwhile not Path('go').exists(): time.sleep(0.01)", name="Deaf"
    )
    project.write("tasks.py", source)
    project.write("ticks", "")
    project.configure(
        trigger_tasks=[["tasks", "Tick"], ["tasks", "Off"]],
        onetime_tasks=[["tasks", name] for name in ("Long", "Short", "Deaf")],
        worker={"stop_grace": 3},
    )
    return project.serve()


def ticks(server):
    return len((server.project.root / "ticks").read_text())


def schedule(server, name):
    return {"run_id": server.project.cli("scheduler", "add", name).stdout.split()[0]}


def keeps_ticking(server):
    before = ticks(server)
    return until(lambda: ticks(server) > before + 1)


def test_the_scheduler_is_paused_under_ok_mcp_until_it_is_started(server):
    queued = schedule(server, "Short")
    assert server.result("self.sleep(0.3)\nreturn 1") == 1
    assert ticks(server) == 0 and not (server.project.root / "order").exists()
    assert server.finish(queued)["state"] == "cancelled"  # the attempt stopped it
    queued = [schedule(server, "Short"), schedule(server, "Short")]
    server.project.cli("scheduler", "start")
    assert [server.finish(run)["state"] for run in queued] == ["succeeded"] * 2
    assert keeps_ticking(server) and not (server.project.root / "off").exists()
    server.project.cli("scheduler", "pause")
    server.result("pass")  # by its end, a tick that was under way is over
    paused_at = ticks(server)
    time.sleep(0.4)
    assert ticks(server) == paused_at


def test_an_attempt_suspends_triggers_until_its_cleanup_ends(server):
    server.project.cli("scheduler", "start")
    assert keeps_ticking(server)
    note = "time.sleep(0.25)\nwith open('seen', 'a') as f: print(len(Path('ticks').read_text()), file=f)"
    server.run(note, reset_to_start=note, on_destroy=note, arguments={"repeat": 2})
    seen = (server.project.root / "seen").read_text().split()
    assert len(seen) == 6 and len(set(seen)) == 1
    assert keeps_ticking(server)


def test_a_reload_suspends_triggers(server):
    server.project.cli("scheduler", "start")
    assert keeps_ticking(server)
    path = server.project.root / "tasks.py"
    watch = "seen = Path('ticks').read_text()\ntime.sleep(0.4)\nassert seen == Path('ticks').read_text()"
    path.write_text(path.read_text() + watch)
    assert server("reload_tasks", wait=50)["state"] == "succeeded"
    assert keeps_ticking(server)


def test_each_failing_trigger_is_reported_once(project):
    fail = "with open('ticks', 'a') as f: f.write('x')\nraise CaptureException(self.name)"
    parts = {"base": "TriggerTask", "default_config": ON, "top": "from ok import CaptureException"}
    project.write("tasks.py", "".join(task_source(fail, name=name, **parts) for name in "AB"))
    project.write("ticks", "")
    project.configure(trigger_tasks=[["tasks", name] for name in "AB"])
    server = project.serve()
    project.cli("scheduler", "start")
    until(lambda: ticks(server) > 4)
    assert (project.root / "logs/app.log").read_text().count(" failed: ") == 2


@pytest.mark.parametrize("intruder", ["attempt", "reload"])
def test_one_time_tasks_are_stopped_and_not_restarted(server, intruder):
    server.project.cli("scheduler", "start")
    running, waiting = schedule(server, "Long"), schedule(server, "Short")
    until(lambda: server("get_run_status", **running)["phase"] == "running")
    record = server.run() if intruder == "attempt" else server("reload_tasks", wait=50)
    assert record["state"] == "succeeded"
    assert [server.finish(run)["state"] for run in (running, waiting)] == ["cancelled"] * 2
    assert keeps_ticking(server) and not (server.project.root / "order").exists()


def test_a_queued_reload_can_be_cancelled(server):
    server.project.cli("scheduler", "start")
    schedule(server, "Deaf")
    until((server.project.root / "began").exists)
    path = server.project.root / "tasks.py"
    path.write_text(path.read_text() + "Path('reloaded').touch()")
    record = server("reload_tasks")
    assert record["state"] == "queued"
    assert server("stop_task", run_id=record["run_id"], wait=50)["state"] == "cancelled"
    (server.project.root / "go").touch()
    assert keeps_ticking(server) and not (server.project.root / "reloaded").exists()


def test_a_stuck_trigger_does_not_block_an_attempt_and_triggers_resume(server):
    stuck = server.project.write("stuck", "")
    server.project.cli("scheduler", "start")
    until(lambda: ticks(server))
    assert len(server("list_tasks")) == 5
    time.sleep(0.1)
    stuck.unlink()
    assert server.result("return 1") == 1
    assert keeps_ticking(server)


def test_a_trigger_takes_up_an_edited_helper(project):
    project.write("helper.py", "NAME = 'old'")
    project.write(
        "tasks.py",
        task_source(
            "Path(NAME).touch()",
            name="T",
            base="TriggerTask",
            default_config=ON,
            top="from helper import NAME",
        ),
    )
    project.configure(trigger_tasks=[["tasks", "T"]])
    project.serve()
    project.cli("scheduler", "start")
    until((project.root / "old").exists)
    project.write("helper.py", "NAME = 'new'")
    assert until((project.root / "new").exists)


def test_a_trigger_that_keeps_crashing_pauses_the_scheduler(project):
    crash = "with open('ticks', 'a') as f: f.write('x')\nos._exit(1)"
    project.write(
        "tasks.py", task_source(crash, name="Crash", base="TriggerTask", default_config=ON)
    )
    project.configure(trigger_tasks=[["tasks", "Crash"]])
    server = project.serve()
    project.cli("scheduler", "start")
    until(
        lambda: "keeps dying" in (project.root / "logs/supervisor.log").read_text(encoding="utf-8"),
        90,
    )
    assert json.loads(project.cli("status", "--json").stdout)["scheduler"] == "paused"
    assert ticks(server) == 4


@pytest.mark.parametrize("task", ["Long", "Deaf"])
def test_a_trigger_switched_off_during_a_run_stays_off_if_the_supervisor_quits(server, task):
    run_id = server("run_task", task_id=f"tasks.{task}")["run_id"]
    until(lambda: server("get_run_status", run_id=run_id)["phase"] == "running")
    operator = Client.require(Project(server.project.root))
    operator.call("switch_trigger", task_id="tasks.Tick", on=False)
    operator.stop_supervisor()
    saved = json.loads((server.project.root / "configs/Tick.json").read_bytes())
    assert saved == {"_enabled": False}


def test_pausing_does_not_overwrite_basic_options_that_have_a_typo(server):
    typo = '{"Enable MCP Server": false, "Use DirectML": "No",}'
    path = server.project.write("configs/Basic Options.json", typo)
    operator = Client.require(Project(server.project.root))
    operator.call("set_scheduler", running=True)
    with pytest.raises(Refusal, match=r"Basic Options\.json.*Fix it or delete it"):
        operator.call("set_scheduler", running=False)
    assert path.read_text() == typo and operator.call("status")["scheduler"] == "paused"
