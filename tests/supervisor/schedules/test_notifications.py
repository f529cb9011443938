"""A notification is delivered in the end, whatever happens to the service or the supervisor."""

import shutil
import time
from pathlib import Path

import pytest

from support.desktop import WINDOWS, until
from support.schedules import (
    TOKEN,
    configure_job,
    start_scheduler,
    wait_for_outcome,
    write_due_schedule,
)
from support.secrets import find_leaks


def test_a_refused_notification_is_retried_even_after_a_kill_and_the_loss_of_logs(project, hook):
    configure_job(project, "assert False", {"urls": [hook.url]})
    hook.status = 500
    server = start_scheduler(project)
    write_due_schedule(project)
    until(lambda: hook.refused_count > 1, 40)
    assert find_leaks(project, TOKEN) == []
    server.kill(), shutil.rmtree(project.root / "logs", ignore_errors=True)
    hook.status = 200
    server = project.serve()
    until(lambda: hook.messages), server.close(), project.serve().close()
    assert hook.list_titles() == ["Job failed"]


def test_many_notifications_all_arrive_once_and_in_order(project, hook):
    project.environment["HOOKS"] = f"{hook.url}/a, {hook.url}/b"
    configure_job(project, "", {"urls_secret": "HOOKS"})
    server = project.serve()
    server.result("for n in range(50): self.notification('', str(n))")
    until(lambda: len(hook.messages) == 100, 60), server.close()
    for name in "ab":
        titles = [
            t
            for t, path in zip(hook.list_titles(), hook.paths, strict=True)
            if path == f"/{TOKEN}/{name}"
        ]
        assert titles == list(map(str, range(50)))


@pytest.mark.parametrize("has_loaded_before", [True, False])
def test_a_failure_is_reported_although_the_config_does_not_load(project, hook, has_loaded_before):
    configure_job(project, "", {"urls": [hook.url]})
    if has_loaded_before:
        project.serve().close()
    source = (project.root / "src/config.py").read_text()
    project.write("src/config.py", source + "syntax error(")
    server = start_scheduler(project)
    write_due_schedule(project)
    wait_for_outcome(server, "failed")
    if not has_loaded_before:  # nothing says where to send it, until the config loads
        project.write("src/config.py", source), server("list_tasks")
    (message,) = until(lambda: hook.messages)
    assert "SyntaxError" in message["message"] and find_leaks(project, TOKEN) == []


def test_a_report_is_sent_without_an_image_that_has_gone(on_screen, app, hook):
    config = {"windows": {"title": app.title}}
    configure_job(on_screen, "assert False", {"urls": [hook.url], "picture": True}, config)
    hook.status = 500
    server = start_scheduler(on_screen)
    write_due_schedule(on_screen)
    record = wait_for_outcome(server, "failed")
    until(lambda: hook.refused_count), Path(record["failure"]["frame"]).unlink()
    hook.status = 200
    assert until(lambda: hook.messages)[0]["attachments"] == []


@pytest.mark.skipif(WINDOWS, reason="Linux")
def test_an_error_that_recurs_at_each_tick_is_reported_once(project, hook):
    configure_job(project, "", {"urls": [hook.url]})
    start_scheduler(project)
    (project.root / "logs/mcp").rename(project.root / "moved"), project.write("logs/mcp", "")
    write_due_schedule(project)
    until(lambda: hook.messages), time.sleep(3)
    assert hook.list_titles() == ["The schedules cannot run"]
