"""Schedules and notifications, with a supervisor and a web hook on loopback."""

import contextlib
import json
import socket
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from support.desktop import TARGET_APP, WINDOWS, until
from support.runtime import Refused, task_source
from support.schedules import (
    RECORD_PID,
    TOKEN,
    configure_job,
    list_job_pids,
    start_scheduler,
    wait_for_outcome,
    write_due_schedule,
)


def test_schedules_are_edited_with_no_supervisor(project):
    configure_job(project, "", default_config={"Limit": 1, "Password": ""})
    add = lambda *words: project.cli("scheduler", "add", *words)
    added = add("Job", "--at", "7:00", "--retries", "2", "--param", "Password=hunter22")
    assert "At 07:00 every day" in added.stdout and "Nothing fires" in added.stderr
    assert "Known: tasks.Job" in add("Jbo", "--at", "07:00").stderr
    assert "no option 'Limt'" in add("Job", "--at", "07:00", "--param", "Limt=1").stderr
    assert "Bad hour" in add("Job", "--at", "25:00").stderr
    (listed,) = json.loads(project.cli("scheduler", "list", "--json").stdout)
    assert (listed["task"], listed["params"], listed["last"]) == (
        "tasks.Job",
        {"Password": "***"},
        None,
    )
    assert (
        timedelta(0)
        < datetime.fromisoformat(listed["next"]) - datetime.now(UTC)
        <= timedelta(hours=25)
    )
    assert json.loads((project.root / "configs/schedules.json").read_bytes())["format"] == 1
    assert project.cli("scheduler", "remove", "Job").returncode == 0
    assert "No schedules" in project.cli("scheduler", "list").stdout
    project.write("configs/schedules.json", '{"format": 2}')
    assert "No schedule runs until you fix" in project.cli("scheduler", "list").stderr


def test_it_waits_for_a_run_is_not_cancelled_by_an_agent_and_never_runs_twice(project, hook):
    body = "while not Path('go').exists(): self.sleep(0.02)\nreturn self.config['Limit']"
    configure_job(
        project,
        body,
        {"urls": [hook.url]},
        default_config={"Limit": 1},
        reset_to_start="Path('reset').touch()",
    )
    server = start_scheduler(project)
    agents = server.begin()
    write_due_schedule(project, params={"Limit": "5"})
    waiting = wait_for_outcome(server, "waiting")
    assert waiting["state"] == "queued"
    server("exit_process", reason="the agent's own")
    assert server.finish(agents)["state"] == "cancelled"
    until(lambda: list_job_pids(project))
    with pytest.raises(Refused, match="busy"):
        server("act", steps=[{"sleep": 0.1}])
    project.write("go", "")
    record = wait_for_outcome(server, "succeeded")
    assert (record["run_id"], record["result"]) == (waiting["run_id"], 5) and (
        project.root / "reset"
    ).exists()
    server.close()
    (project.root / "logs").rename(project.root / "old logs")
    start_scheduler(project), time.sleep(1.5)
    assert len(list_job_pids(project)) == 1 and hook.messages == []


@pytest.mark.skipif(WINDOWS, reason="a private display")
def test_retries_start_afresh_and_only_the_last_is_reported(project, hook):
    windows = {
        "title": "mine",
        "launch": [sys.executable, TARGET_APP, "mine"],
        "private_display": True,
        "display_size": [800, 600],
    }
    body = "with open('apps', 'a') as f: f.write(f'{self.executor.device.current().pid} ')\nself.expect_feature('absent')"
    configure_job(project, body, {"urls": hook.url}, {"windows": windows})
    server = start_scheduler(project)
    write_due_schedule(project, retries=2)
    record = wait_for_outcome(server, "failed")
    (told,) = until(lambda: hook.messages)
    assert record["schedule"]["attempt"] == len(set(list_job_pids(project))) == 3
    assert len(set((project.root / "apps").read_text().split())) == 3
    assert told["title"].endswith(": Job failed") and not told["attachments"]
    for part in (
        "no feature 'absent'",
        "tasks.py:14  self.expect_feature('absent')",
        record["run_id"],
    ):
        assert part in told["message"]


def test_a_killed_worker_is_reported_with_its_picture_if_that_is_asked_for(on_screen, hook):
    on_screen.environment["HOOK"] = hook.url
    config = {"windows": {"title": __import__("re").compile("^target")}}
    configure_job(
        on_screen, "self.frame, os._exit(7)", {"urls_secret": "HOOK", "picture": True}, config
    )
    start_scheduler(on_screen), write_due_schedule(on_screen)
    (told,) = until(lambda: hook.messages, 40)
    assert (
        "exited with code 7" in told["message"]
        and told["attachments"][0]["mimetype"] == "image/png"
    )


def test_a_run_that_its_supervisor_did_not_outlive_is_reported_by_the_next(project, hook):
    configure_job(project, "self.sleep(60)", {"urls": [hook.url]})
    server = start_scheduler(project)
    write_due_schedule(project)
    until(lambda: list_job_pids(project), 40)
    server.kill()
    assert "supervisor ended" in wait_for_outcome(start_scheduler(project), "failed")["error"]
    assert len(until(lambda: hook.messages)) == len(list_job_pids(project)) == 1


def test_a_run_that_its_supervisor_died_just_before_is_reported_too(project, hook):
    configure_job(project, "pass", {"urls": [hook.url]})
    write_due_schedule(project, 5)
    noted = {"a": {"handled": datetime.now(UTC).isoformat(), "outcome": "running"}}
    project.write("configs/.schedules-progress.json", json.dumps({"progress": noted}))
    assert "supervisor ended" in wait_for_outcome(start_scheduler(project), "failed")["error"]
    assert len(until(lambda: hook.messages)) == 1 and not list_job_pids(project)


@pytest.mark.parametrize(("minutes", "outcome", "count"), [(30, "succeeded", 1), (90, "missed", 0)])
def test_a_missed_run_is_recorded_and_reported_once(project, hook, minutes, outcome, count):
    configure_job(project, "", {"urls": [hook.url]})
    write_due_schedule(project, minutes)
    server = start_scheduler(project)
    wait_for_outcome(server, outcome), until(lambda: hook.messages), time.sleep(1.2)
    missed = server("get_runtime_status")["recent_runs"][-1]
    assert missed["state"] == "failed" and missed["error"].startswith("Missed")
    assert [each["title"].rpartition(": ")[2] for each in hook.messages] == ["Job was missed"]
    assert len(list_job_pids(project)) == count


def test_a_dead_service_delays_nothing_is_noted_and_no_url_is_written(project, hook):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        dead = f"json://127.0.0.1:{silent.getsockname()[1]}/{TOKEN}?rto=2"
        configure_job(project, "", {"urls": [hook.url, dead]})
        server = project.serve()
        body = "self.notification('Rows: 3', 'Done')\nprint(self.executor.config)\nreturn self.executor.config['notify']"
        record = server.run(body)
        assert (
            record["state"] == "succeeded"
            and record["notes"] != []
            and "delivered" not in str(record["notes"])
        )
        until(lambda: "address 2 (json) did not take it" in str(server.finish(record)["notes"]))
        assert (hook.messages[0]["title"].rpartition(": ")[2], hook.messages[0]["message"]) == (
            "Done",
            "Rows: 3",
        )
    tested = project.cli("doctor", "--notify")
    assert tested.returncode == 2 and "address 2" in tested.stdout and len(hook.messages) == 2
    written = [path for path in project.root.glob("logs/**/*") if path.is_file()]
    with contextlib.suppress(PermissionError):  # Windows' lock file
        assert not [path for path in written if TOKEN.encode() in path.read_bytes()]
    assert TOKEN not in tested.stdout + tested.stderr + str(record)


def test_a_trigger_that_keeps_failing_is_reported_once(project, hook):
    body = RECORD_PID + "third = len(Path('runs').read_text().split()) == 3\n"
    body += "while third and not Path('go').exists(): self.sleep(0.02)\n"
    body += "raise __import__('ok').CaptureException('nothing to see')"
    project.write(
        "tasks.py",
        task_source(body, name="Watch", base="TriggerTask", default_config={"_enabled": True}),
    )
    project.configure(trigger_tasks=[["tasks", "Watch"]], notify={"urls": [hook.url]})
    start_scheduler(project)
    until(lambda: len(list_job_pids(project)) == 3)  # two have failed, and the third waits
    assert hook.messages == []
    project.write("go", "")
    until(lambda: hook.messages)
    told_at = len(list_job_pids(project))
    until(lambda: len(list_job_pids(project)) >= told_at + 2)
    assert [each["title"].rpartition(": ")[2] for each in hook.messages] == ["Watch keeps failing"]
