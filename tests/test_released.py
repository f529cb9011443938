"""What users stored with each release opens, whole, in this one."""

import contextlib
import json
import subprocess
import sys
import zipfile

import pytest

from ok_protocol.trace import read_trace
from support import TESTS
from support.desktop import WINDOWS
from support.runtime import Project

PASSED, FAILED = "20270104-155633-128440-9af4", "20270104-155638-600860-6a13"

RUN_WITH_ELEMENTS = "20270110-135007-296214-6c81"


def extract_project(directory, version):
    with zipfile.ZipFile(TESTS / f"released/{version}.zip") as archive:
        archive.extractall(directory / "project")
    return contextlib.closing(Project(directory / "project"))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A supervisor on the demo's project, as 0.1.0 left it in a directory that no longer exists."""
    with extract_project(tmp_path_factory.mktemp("released"), "0.1.0") as project:
        yield project.serve()


@pytest.mark.parametrize("run_id", [PASSED, FAILED])
def test_run_records_and_traces(stored, run_id):
    folder = stored.project.root / "logs/mcp" / run_id
    written, read = (
        json.loads((folder / "status.json").read_bytes()),
        stored("get_run_status", run_id=run_id),
    )

    def within(old, new):
        if isinstance(old, dict):
            return all(within(value, new[key]) for key, value in old.items() if key != "format")
        if isinstance(old, str) and old.startswith("/srv/notes/"):  # paths follow the folder
            return new.replace("\\", "/").endswith(old.removeprefix("/srv/notes"))
        return old == new

    assert [key for key in written if not within({key: written[key]}, read)] == []
    lines = [json.loads(line) for line in (folder / "trace.jsonl").read_bytes().splitlines()]
    steps = [step for attempt in read_trace(folder).attempts for step in attempt.steps]
    assert [step["what"] for step in steps] == [
        line["what"] for line in lines if line["kind"] not in ("attempt", "frame", "waiting")
    ]


def test_a_run_and_a_saved_recording_replay(stored):
    project = stored.project
    assert (done := project.cli("replay", PASSED)).returncode == 0, done
    tested = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "tests"],
        cwd=project.root,
        env=project.environment,
        capture_output=True,
        text=True,
    )
    assert "1 passed" in tested.stdout, tested


@pytest.mark.skipif(WINDOWS, reason="a private display")
def test_options_and_templates(stored):
    (task,) = stored("list_tasks")
    assert task["options"] == {"Times": 3, "Owner": "Zoë"}
    assert stored("run_task", task_id=task["task_id"], wait=50)["state"] == "succeeded"
    assert stored.project.cli("generate_templates").returncode == 0
    assert stored("run_task", task_id=task["task_id"], wait=50)["state"] == "succeeded"


def test_a_run_with_elements_verbs_and_a_popup_from_0_2_0_replays(tmp_path):
    with extract_project(tmp_path, "0.2.0") as project:
        replay = project.cli("replay", RUN_WITH_ELEMENTS)
        assert "the same 6 inputs, and passed" in replay.stdout, replay
        path = project.root / "src/tasks/order.py"
        path.write_text(path.read_text().replace('"Kenya"', '"Ghana"'))
        assert "Input 3 differs" in project.cli("replay", RUN_WITH_ELEMENTS).stdout


def test_schedules_from_0_2_0(tmp_path):
    with extract_project(tmp_path, "0.2.0") as project:
        (stored,) = json.loads((project.root / "configs/schedules.json").read_bytes())["schedules"]
        assert project.cli("scheduler", "add", "OrderTask", "--at", "19:00").returncode == 0
        schedules = json.loads((project.root / "configs/schedules.json").read_bytes())["schedules"]
        assert len(schedules) == 2 and stored.items() <= schedules[0].items()
        assert "At 07:00 on Monday through Friday" in project.cli("scheduler", "list").stdout
