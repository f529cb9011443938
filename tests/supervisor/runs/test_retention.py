import contextlib
import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from ok_supervisor.runs.retention import Retention
from support.desktop import WINDOWS, until
from support.runtime import Refused

DAY = 86400
ALWAYS_DUE = "from ok_supervisor.runs.retention import Retention\nRetention.due = lambda self: True"


def keep_run(folder, name, days_ago, state="succeeded"):
    finished = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    paths = dict.fromkeys(["artifact_directory", "log_path", "status_path"], "")
    record = {"run_id": name, "operation": "run_task", "state": state, **paths}
    record |= {"created_at": "2020-01-01T00:00:00Z", "finished_at": finished}
    (folder / name / "custom").mkdir(parents=True)
    (folder / name / "custom" / "data.csv").write_text("1")
    (folder / name / "status.json").write_text(json.dumps(record))
    return folder / name


def keep_file(path, days_ago):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("x")
    os.utime(path, (time.time() - days_ago * DAY,) * 2)
    return path


def serve_and_sweep(project):
    """The first sweep goes on in the background, and would take what a test adds meanwhile."""
    bait = keep_run(project.root / "logs/mcp", "bait", 8)
    server = project.serve()
    until(lambda: not bait.exists())
    return server


def test_start_up_removes_what_has_expired_and_nothing_else(project):
    folder = project.root / "logs/mcp"
    expired = [
        keep_run(folder, f"old-{state}", 8, state) for state in ("succeeded", "failed", "cancelled")
    ]
    expired += [keep_file(folder / "observations/20200101-000000-000000.png", 8)]
    kept = [
        keep_run(folder, "recent", 6),
        *(keep_run(folder, s, 8, s) for s in ("queued", "running", "stopping")),
    ]
    kept += [keep_run(folder, "copied", 8).rename(folder / "evidence I want")]
    kept += [keep_file(folder / "observations/20200101-000000-000001.png", 6)]
    unknown = ["notes.txt", "mine/status.json", "observations/mine.png", "connections/1-1.json"]
    kept += [keep_file(folder / name, 100) for name in unknown]
    server = project.serve()
    until(lambda: not any(path.exists() for path in expired))
    assert [path for path in kept if not path.exists()] == []
    assert server("get_run_status", run_id="recent")["state"] == "succeeded"
    with pytest.raises(Refused, match="unknown_run"):
        server("get_run_status", run_id="old-failed")


@pytest.mark.parametrize(
    "config", ["config = {'mcp': {'retention_days': 0}}", "config = {'mcp': oops}"]
)
def test_nothing_is_removed_when_it_is_off_or_the_config_is_unknown(project, config):
    project.write("src/config.py", config)
    old = keep_run(project.root / "logs/mcp", "old", 1000)
    server = project.serve()
    server.run()
    server.close()
    assert old.exists()


def test_a_submission_sweeps_only_if_an_hour_has_passed(project, monkeypatch):
    server = serve_and_sweep(project)
    old = keep_run(project.root / "logs/mcp", "old", 8)
    server.run()
    assert old.exists()

    retention, now = Retention(), time.monotonic()
    due = []
    for later in (0, 3599, 3601, 3700):
        monkeypatch.setattr(time, "monotonic", lambda later=later: now + later)
        due.append(retention.due())
    monkeypatch.undo()
    assert due == [True, False, True, False]


@pytest.mark.parametrize("call", ["run_task", "reload_tasks", "screenshot"])
def test_a_call_sweeps_by_the_config_as_it_now_is(project, call):
    project.environment["PYTHONPATH"] = str(
        project.write("../site/sitecustomize.py", ALWAYS_DUE).parent
    )
    server, folder = serve_and_sweep(project), project.root / "logs/mcp"
    server("list_tasks")
    project.configure(mcp={"retention_days": 30})
    kept, expired = keep_run(folder, "kept", 8), keep_run(folder, "expired", 31)
    with contextlib.suppress(Refused):  # there may be no display
        server.run() if call == "run_task" else server(call)
    until(lambda: not expired.exists())
    server.close()
    assert kept.exists()


@pytest.mark.skipif(WINDOWS, reason="links need a privilege there")
def test_no_link_is_followed_out_of_the_folder(tmp_path):
    folder, outside = tmp_path / "mcp", tmp_path / "outside"
    linked = keep_run(outside, "linked", 8)
    picture = keep_file(outside / "20200101-000000-000000.png", 8)
    expired = keep_run(folder, "expired", 8)
    for link, to in {
        folder / "linked": linked,
        folder / "observations": outside,
        expired / "out": outside,
        expired / "custom/out": outside,
    }.items():
        link.symlink_to(to)
    Retention().sweep(folder, 7)
    assert not expired.exists()
    assert picture.exists() and (linked / "custom/data.csv").exists()
