"""What a run says of the screen is true, however the run ends."""

import contextlib
import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from ok import ExpectationFailed
from ok_protocol.trace import read_trace
from support.desktop import until
from support.runtime import log_of, served_app

BLUE = [255, 0, 0]
TURNS_BLUE = (
    "canvas.bind('<Button-1>', lambda e: canvas.create_rectangle(300, 0, 400, 99, fill='#0000ff'))"
)
SMALL_CAPS = """
from ok_worker.context import trace
trace.MAX_STEP_BYTES, trace.MAX_FRAME_BYTES = {}, {}
"""


@pytest.fixture(scope="module")
def stage(tmp_path_factory, display):
    with served_app(tmp_path_factory.mktemp("evidence") / "p", display, {"stop_grace": 2}) as both:
        yield both


@pytest.fixture
def server(stage):
    return stage[0]


@pytest.fixture
def app(stage):
    app = stage[1]
    app("[w.destroy() for w in root.winfo_children() if isinstance(w, tk.Toplevel)]")
    app("canvas.delete('all'), events.clear(), canvas.unbind('<Button-1>')")
    app("canvas.unbind('<ButtonRelease-1>')")
    return app


def picture(path):
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)


def test_a_short_wait_after_a_click_finds_what_is_there_and_a_miss_takes_its_time(server, app):
    app("label('sqrt', 40, 40)")
    record = server.run("""
        self.click(9, 9)
        self.expect_text('sqrt', time_out=1)
        self.expect_text('cbrt', time_out=1)""")
    found, missed = read_trace(Path(record["artifact_directory"])).attempts[0].steps[-3:-1]
    assert found["ok"] and missed["seconds"] >= 1 and missed["label"] == "not a match"


@pytest.mark.parametrize(
    "place", [(200, 120, -40, -40), (200, 120, 10, 10)], ids=["aside", "inside"]
)
def test_text_behind_a_dialog_is_not_gone(server, app, place, offline):
    app("label('Loading', 40, 40)")
    app(f"canvas.bind('<ButtonRelease-1>', lambda e: root.after(1, dialog, {place}))")
    opened = (
        "self.click(400, 200)\nself.wait_until(lambda: (self.frame == [0, 255, 0]).all(2).any())\n"
    )
    for body in (f"self.expect_text('Loading')\n{opened}", ""):
        record = server.run(body + "self.expect_gone(text='Loading', time_out=0.3)")
        assert "did not go away" in record["error"] and "hides" in record["failure"]["seen"][0]
    assert server.result("return self.expect_gone(text='Loading', box=[250, 200, 200, 60])")
    if place[2] < 0:
        with pytest.raises(ExpectationFailed, match="did not go away"):
            offline().see(server("screenshot")["path"]).expect_gone(text="Loading")


def test_text_that_may_have_moved_under_a_dialog_is_gone_only_from_a_visible_region(server, app):
    app("label('Loading', 300, 200)")
    app(
        "canvas.bind('<ButtonRelease-1>', lambda e: [dialog((200, 120, 10, 10)), canvas.coords('Loading', 40, 60)])"
    )
    record = server.run(
        "self.click(self.expect_text('Loading'))\nself.expect_gone(text='Loading', time_out=2)"
    )
    assert "a dialog or menu hides" in str(record["failure"]), record
    server.result("self.expect_gone(text='Loading', box=[280, 180, 150, 60])")


def test_act_matches_whole_labels_unless_told_otherwise(server, app):
    app("label('Delete all', 40, 40)")
    answer = server("act", steps=[{"click": {"text": "Delete"}}])
    assert 'only part of "Delete all"' in answer["failure"]["seen"][1] and not app.events("press")
    answer = server("act", steps=[{"click": {"text": "Delete", "contains": True}}])
    assert answer["code"] == 'self.click(self.expect_text("Delete", contains=True))'


@pytest.mark.parametrize("ending", ["timeout", "kill", "stuck", "gives up"])
def test_a_run_that_ends_in_a_wait_has_that_wait_and_the_screen_at_the_end(server, app, ending):
    app(TURNS_BLUE)
    wait = {"stuck": "time.sleep(600)"}.get(ending, "False")
    body = f"""
        def report_is_ready():
            print('waiting')
            return {wait}
        self.frame
        self.click(9, 9)
        self.wait_until(report_is_ready, time_out={1 if ending == "gives up" else 99}, raise_if_not_found=True)"""
    if ending == "kill":
        record = server.begin(body)
        until(lambda: "waiting" in log_of(record) and app.events("release"))
        server.project.cli("kill")
        record = server.finish(record)
    else:
        record = server.run(body, arguments={"timeout": 40 if ending == "gives up" else 3})
    failure = record["failure"]
    assert failure["expected"] == "report_is_ready()" and failure["file"].endswith("attempt.py")
    assert picture(failure["frame"])[50, 350].tolist() == BLUE
    folder = Path(record["artifact_directory"])
    traced = read_trace(folder)
    waited, last = traced.attempts[0].steps[-2:]
    assert (waited["kind"], waited["what"], waited["ok"]) == ("wait", "report_is_ready()", False)
    assert waited["seconds"] > 0 and last["kind"] == "failure"
    assert picture(folder / traced.frames[last["frame"]]["path"])[50, 350].tolist() == BLUE


def test_a_run_that_times_out_says_what_its_wait_saw(server, app):
    app("label('Sand', 40, 40)")
    server.result("self.ocr()")  # so that loading the networks does not use up the timeout
    record = server.run(
        "self.expect_text('Send', time_out=99)",
        reset_to_start="self.ocr()",
        arguments={"timeout": 5},
    )
    assert record["failure"]["expected"] == 'text "Send"' and "Sand" in record["failure"]["seen"][0]


def test_every_frame_is_on_disk_when_a_run_has_succeeded(server, app):
    app("canvas.bind('<Button-1>', lambda e: label(str(len(events)), 9, 9 * len(events)))")
    slow = "from ok_worker.context import trace\nreal, trace.png = trace.png, lambda p: time.sleep(0.1) or real(p)"
    body = """
        for _ in range(8):
            before = self.frame.copy()
            self.click(400, 9, after_sleep=0)
            while (self.next_frame() == before).all(): pass"""
    record = server.run(body, top=slow)
    traced = read_trace(Path(record["artifact_directory"]))
    server.project.cli("kill")
    named = {step["frame"] for step in traced.attempts[0].steps if "frame" in step}
    assert record["state"] == "succeeded" and len(named) > 4 and named == traced.frames.keys()


@pytest.mark.parametrize(
    ("caps", "words"),
    [((30_000, 1 << 30), "earlier steps were dropped"), ((1 << 30, 60_000), "earlier ones were")],
    ids=["steps", "frames"],
)
@pytest.mark.same_everywhere
def test_a_full_trace_keeps_each_failure_and_the_end_and_says_what_it_dropped(
    server, app, caps, words
):
    app("canvas.bind('<Button-1>', lambda e: [canvas.delete('all'), label(str(e.time), 9, 9)])")
    body = """
        for _ in range(40): self.click(400, 9, down_time=0.005, after_sleep=0.01), self.frame
        first = not Path('made').exists()
        Path('made').touch()
        assert not first"""
    record = server.run(body, top=SMALL_CAPS.format(*caps), arguments={"repeat": 3})
    (server.project.root / "made").unlink()
    server("exit_process", reason="to put the caps back")
    folder = Path(record["artifact_directory"])
    traced = read_trace(folder)
    assert (folder / "trace.jsonl").stat().st_size <= caps[0]
    assert sum(path.stat().st_size for path in folder.glob("frames/*")) <= caps[1]
    failed, _, last = (attempt.steps for attempt in traced.attempts)
    assert failed[-1]["kind"] == "failure" and failed[-1]["frame"] in traced.frames
    assert last[-1]["frame"] in traced.frames
    assert [words in note for note in record["notes"]] == [True]
    assert words in server.project.cli("replay", record["run_id"], "--attempt", "2").stderr


@pytest.mark.same_everywhere
def test_repeat_gives_every_result_and_can_stop_at_the_first_failure(server):
    body = """
        with open('count', 'a') as file: file.write('x')
        count = len(Path('count').read_text())
        assert count % 4 != 3
        return count"""
    repeat = server.run(body, arguments={"repeat": 4})["repeat"]
    lines = Path(repeat["results_path"]).read_bytes().splitlines()
    assert repeat["results"] == [json.loads(line)["result"] for line in lines] == [1, 2, None, 4]
    record = server.run(body, arguments={"repeat": 9, "stop_on_failure": True})
    assert record["repeat"]["results"] == [5, 6, None] and "1 of 3 attempts" in record["error"]
    done = server.project.cli("smoke", "attempt.py", "--repeat", "9", "--stop-on-failure", "--json")
    assert (done.returncode, json.loads(done.stdout)[0]["results"]) == (1, [8, 9, 10, None])
    with contextlib.suppress(FileNotFoundError):
        (server.project.root / "count").unlink()
