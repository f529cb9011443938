"""What a failure says of a step that passed before."""

import json
import re

import pytest

from ok_worker.vision.images import read_image
from support.runtime import served_app, task_source

LAMP = "canvas.delete('lamp'), canvas.create_polygon(300, 100, 330, 112, 300, 124, 310, 112, fill={!r}, tags='lamp')"


@pytest.fixture(scope="module")
def served(tmp_path_factory, display):
    with served_app(tmp_path_factory.mktemp("repair") / "项目", display, {}) as (server, app):
        app("label('Customer orders', 30, 30), label('Status', 30, 200), canvas.focus_set()")
        yield server, app


def run(server, name, body):
    server.project.write(name, task_source(body))
    return server("run_task", file_path=name, wait=50)


def say(app, text):
    app(f"canvas.delete('it'), label({text!r}, 30, 120, tag='it')")


def test_new_words_are_shown_with_an_edit_that_works_and_is_not_applied(served):
    server, app = served
    body = 'self.click(self.expect_text("Save", 0.2))'
    say(app, "Publish")
    assert run(server, "save.py", body)["failure"]["last_pass"] is None
    say(app, "Save")
    passed = run(server, "save.py", body)
    say(app, "Save changes")
    assert run(server, "other.py", body)["failure"]["last_pass"] is None  # another task's pass
    last = run(server, "save.py", body)["failure"]["last_pass"]
    assert (last["run_id"], last["now"]) == (passed["run_id"], '"Save" became "Save changes"')
    assert read_image(server.project.root / last["comparison"]).shape[1] > 960
    assert body in (server.project.root / "save.py").read_text()
    assert run(server, "save.py", last["proposal"].partition(" to: ")[2])["state"] == "succeeded"


def test_nothing_is_proposed_that_would_turn_bad_news_into_a_success(served):
    server, app = served
    body = 'self.expect_text("Saved", 0.2)'
    say(app, "Saved"), run(server, "saved.py", body)
    for text, now in [("Not saved", "reporting a fault"), ("", "no text in that place")]:
        say(app, text)
        last = run(server, "saved.py", body)["failure"]["last_pass"]
        assert now in last["now"] and last["proposal"] is None


def test_an_icon_in_other_colours_is_repaired_in_four_calls(served):
    server, app = served
    body = 'self.click(self.expect_feature("lamp", 0.2))'
    app(LAMP.format("#d02020")), server("screenshot")
    server("add_template", name="lamp", bbox=[296, 96, 38, 32])
    assert run(server, "lamp.py", body)["state"] == "succeeded"
    app(LAMP.format("#2020d0")), run(server, "lamp.py", body)

    run_id = server("get_runtime_status")["recent_runs"][0]["run_id"]
    last = server("get_run_status", run_id=run_id)["failure"]["last_pass"]
    assert last["now"].startswith("the same shape in other colours")
    call = re.findall(r'(\w+)=(".*?"|\[.*?\]|true)', last["proposal"])
    server("add_template", **{name: json.loads(value) for name, value in call})
    assert server("run_task", file_path="lamp.py", repeat=5, wait=50)["state"] == "succeeded"

    app(LAMP.format("#e8e8e8"))
    assert run(server, "lamp.py", body)["failure"]["last_pass"]["proposal"] is None  # disabled
