"""Replaying a recorded run of the demo's task against edited copies of its project."""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import ok_supervisor.demo
from support.runtime import Project, annotate_the_demo, task_source

TASK = "src/tasks/enable_option.py"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    root = tmp_path_factory.mktemp("recorded") / "demo"
    shutil.copytree(Path(ok_supervisor.demo.__file__).with_name("project"), root)
    with contextlib.closing(Project(root)) as project:
        server = project.serve()
        annotate_the_demo(server)
        record = server(
            "run_task", task_id="src.tasks.enable_option.EnableOptionTask", repeat=2, wait=50
        )
        assert record["state"] == "succeeded"
    return root


@pytest.fixture
def project(recorded, tmp_path):
    with contextlib.closing(Project(shutil.copytree(recorded, tmp_path / "copy"))) as project:
        yield project


def edit(project, old, new):
    text = (project.root / TASK).read_text()
    assert old in text
    project.write(TASK, text.replace(old, new))


def test_unchanged_code_replays_each_attempt(project):
    for attempt, inputs in [("1", 6), ("2", 8)]:
        done = project.cli("replay", "--attempt", attempt, "--json")
        assert (done.returncode, json.loads(done.stdout)["inputs"]) == (0, inputs), done
    assert project.cli("replay", "--attempt", "3").returncode == 2


def test_a_harmless_refactoring_passes(project):
    edit(project, "open_settings", "show_preferences")
    edit(
        project,
        'self.click(self.expect_text("Save"))',
        'save = self.wait_ocr(match="Save", box="bottom")\n        self.log_info(save)\n        self.sleep(5)\n        self.click_box(save)',
    )
    assert project.cli("replay").returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            'expect_text("Save")',
            'expect_text("Cancel")',
            [
                "Input 4 differs",
                'recorded: click "Save"',
                'now:      click "Cancel"',
                "enable_option.py:",
            ],
        ),
        (
            'self.click(self.expect_text("Show details"))\n            self.expect_feature(wanted)',
            "pass",
            ["Input 3 differs", 'recorded: click "Show details"'],
        ),
        (
            'self.send_key("esc")\n        return self.expect_text("Details: on").name',
            "",
            ["Input 6 was not sent"],
        ),
        ('return self.expect_text("Details: on").name', "self.click(5, 5)", ["Input 7 is new"]),
    ],
    ids=["a changed click", "a skipped step", "a skipped last step", "an added step"],
)
def test_a_change_in_the_input_is_caught(project, old, new, words):
    edit(project, old, new)
    done = project.cli("replay")
    assert done.returncode == 1 and all(each in done.stdout for each in words), done


def test_a_saved_run_is_a_test_that_outlives_the_logs_and_catches_a_broken_template(project):
    assert project.cli("replay", "--save", "enable").returncode == 0
    assert project.cli("replay", "--save", "enable").returncode == 2
    shutil.rmtree(project.root / "logs")
    command = [sys.executable, "-m", "pytest", "-q", "tests"]
    options = {
        "cwd": project.root,
        "env": project.environment,
        "capture_output": True,
        "text": True,
    }
    assert "1 passed" in subprocess.run(command, **options).stdout
    for crop in (project.root / "assets/features").iterdir():
        crop.write_bytes(cv2.imencode(".png", np.rot90(cv2.imread(str(crop)), 2))[1])
    output = subprocess.run(command, **options).stdout
    assert "1 failed" in output and '"show_details_on" did not appear' in output


def test_a_lookup_that_is_removed_between_sleeps_and_a_private_option(on_screen, app):
    app(
        "canvas.bind('<Button-1>', lambda e: [label('Working', 9, 40), root.after(900, label, 'Finished', 9, 90)])"
    )
    app("label('Loads the recogniser', 9, 140)")
    body = """
        self.ocr()
        self.click(200, 200)
        self.sleep(0.3)
        self.log_info(self.find_text('Working'))
        self.sleep(2)
        assert self.find_text('Finished')
        self.input_text(self.config['Password'])"""
    options = {"default_config": {"Password": ""}}
    on_screen.serve().result(body, **options, arguments={"params": {"Password": "hunter2"}})
    on_screen.write(
        "attempt.py",
        task_source(body.replace("self.log_info(self.find_text('Working'))", ""), **options),
    )
    assert on_screen.cli("replay", "--save", "login").returncode == 0
    saved = b"".join(path.read_bytes() for path in (on_screen.root / "tests").rglob("*.*"))
    assert b"Password" in saved and b"hunter2" not in saved and b'"check"' not in saved


def test_a_change_in_spelled_out_text_or_in_a_long_press_is_caught(on_screen):
    body = "self.input_text('abc')\nself.send_key('w', down_time=0.7)"
    on_screen.serve().result(body)
    for old, new, code in [("0.7", "0.9", 0), ("0.7", "0.01", 1), ("abc", "abd", 1)]:
        on_screen.write("attempt.py", task_source(body.replace(old, new)))
        assert on_screen.cli("replay").returncode == code
