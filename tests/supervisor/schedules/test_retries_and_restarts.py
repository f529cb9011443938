"""Scheduled work is neither repeated nor dropped, and its failure is always reported."""

import stat
import time

import pytest

from support.desktop import WINDOWS, until
from support.schedules import (
    build_due_schedule,
    configure_job,
    list_job_pids,
    start_scheduler,
    wait_for_outcome,
    write_due_schedule,
    write_schedules,
)

CLICK = "self.click(50, 50)\n"


@pytest.mark.parametrize(
    ("body", "parts", "run_count", "reason"),
    [
        (CLICK + "assert False", {}, 1, "had sent input"),
        (CLICK + "os._exit(1)", {}, 1, "had sent input"),
        (CLICK + "assert False", {"idempotent": True}, 2, None),
        ("self.fill_field('Absent', 'x', time_out=0.1)", {"reset_to_start": CLICK}, 2, None),
    ],
    ids=["input", "killed", "idempotent", "input only in reset"],
)
def test_only_a_run_that_sent_no_input_is_retried(
    on_screen, app, hook, body, parts, run_count, reason
):
    configure_job(on_screen, body, {"urls": [hook.url]}, {"windows": {"title": app.title}}, **parts)
    server = start_scheduler(on_screen)
    write_due_schedule(on_screen, retries=1)
    record = wait_for_outcome(server, "failed")
    (message,) = until(lambda: hook.messages)
    assert len(app.events("press")) == len(list_job_pids(on_screen)) == run_count
    for text in (message["message"], " ".join(record["notes"])):
        assert (reason in text and "idempotent = True" in text) if reason else "retried" not in text


def test_a_run_whose_cleanup_alone_failed_is_not_retried(project, hook):
    configure_job(project, "", {"urls": [hook.url]}, on_destroy="raise OSError('in cleanup')")
    project.write("file.py", (project.root / "tasks.py").read_text().replace("Job", "Task"))
    project.configure(notify={"urls": [hook.url]})
    server = start_scheduler(project)
    write_due_schedule(project, task="file.py", retries=2)
    assert "had completed" in wait_for_outcome(server, "failed")["notes"][0]
    assert len(list_job_pids(project)) == 1


def test_a_removed_schedule_starts_no_retry_and_is_still_reported(project, hook):
    body = "while not Path('go').exists(): self.sleep(0.02)\nassert False"
    configure_job(project, body, {"urls": [hook.url]})
    start_scheduler(project), write_due_schedule(project, retries=3)
    until(lambda: list_job_pids(project), 40)
    assert project.cli("scheduler", "remove", "a").returncode == 0
    project.write("go", "")
    (message,) = until(lambda: hook.messages)
    assert "schedule was removed" in message["message"] and len(list_job_pids(project)) == 1


@pytest.mark.parametrize("ending", ["close", "kill", "exit_process"])
def test_an_interrupted_run_is_reported_and_a_waiting_one_runs_afterwards(project, hook, ending):
    body = "if self.config['Loop']: self.sleep(600)"
    configure_job(project, body, {"urls": [hook.url]}, default_config={"Loop": False})
    server = start_scheduler(project)
    write_schedules(project, build_due_schedule(params={"Loop": True}), build_due_schedule(id="b"))
    until(lambda: list_job_pids(project), 40)
    assert wait_for_outcome(server, "waiting", index=1)["state"] == "queued"
    if ending == "exit_process":
        server("exit_process", reason="an agent's restart")
    else:
        getattr(server, ending)()
        server = start_scheduler(project)
    wait_for_outcome(server, "succeeded", index=1)
    until(lambda: hook.messages), server.close()
    assert hook.list_titles() == ["Job failed" if ending == "kill" else "Job cancelled"]
    assert len(list_job_pids(project)) == 2


def test_a_waiting_run_that_someone_stops_stays_stopped_and_is_not_reported(project, hook):
    configure_job(project, "", {"urls": [hook.url]})
    server = start_scheduler(project)
    blocking = server.begin()
    write_due_schedule(project)
    for record in (wait_for_outcome(server, "waiting"), blocking):
        server("stop_task", run_id=record["run_id"], wait=50)
    wait_for_outcome(server, "cancelled"), time.sleep(1.2), server.close()
    assert hook.messages == list_job_pids(project) == []


def test_a_schedule_that_is_starved_for_15_minutes_is_reported_once(project, hook):
    configure_job(project, "", {"urls": [hook.url]})
    server = start_scheduler(project)
    blocking = server.begin()
    write_due_schedule(project, 16)
    until(lambda: "Job is late" in hook.list_titles())
    assert "last: waiting" in project.cli("scheduler", "list").stdout
    time.sleep(1.2), server("stop_task", run_id=blocking["run_id"], wait=50)
    wait_for_outcome(server, "succeeded")
    assert hook.list_titles() == ["Job was missed", "Job is late"]
    assert blocking["run_id"] in hook.messages[1]["message"]


def test_a_schedules_file_with_a_mistake_is_refused_by_name(project):
    schedule = build_due_schedule(1)
    for schedules, expected in [
        ([schedule, schedule], "2 schedules have the id 'a'"),
        ([schedule | {"timout": 5}], "timout: unknown key"),
        ([schedule | {"enabled": False}], "enabled: unknown key"),
    ]:
        write_schedules(project, *schedules)
        result = project.cli("scheduler", "list")
        assert result.returncode == 2 and expected in result.stderr


@pytest.mark.skipif(WINDOWS, reason="Linux")
def test_a_zone_with_no_iana_name_works_and_a_param_makes_the_file_private(project):
    configure_job(project, "", default_config={"Password": "", "Limit": 1})
    project.environment["TZ"] = "CST-8"
    (path := project.write("configs/schedules.json", "{}")).chmod(0o644)
    server = start_scheduler(project)
    params = ["--param", "Password=hunter22", "--param", "Limit=5"]
    assert (
        "Password=***  Limit=5"
        in project.cli("scheduler", "add", "Job", "--at", "07:00", *params).stdout
    )
    time.sleep(1.2)
    assert server("get_runtime_status")["schedules"][0]["next"].endswith("T07:00:00+08:00")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
