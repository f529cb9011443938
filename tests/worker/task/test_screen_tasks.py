"""Tasks, screenshots, act and templates against a real window, over MCP."""

import base64
import contextlib
import json
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from ok_protocol.trace import read_trace
from support import ROOT
from support.desktop import TARGET_APP, WINDOWS, App, until
from support.runtime import Refused, alive, log_of, served_app

STAR = "canvas.create_polygon([({x} + a, {y} + b) for a, b in [(0, 9), (24, 9), (5, 24), (12, 0), (19, 24)]], fill='#d04000', tags='star')"


def picture(path):
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)


@pytest.fixture(scope="module")
def stage(tmp_path_factory, display):
    with served_app(
        tmp_path_factory.mktemp("screen") / "画面 p", display, {"stop_grace": 0.5}
    ) as both:
        yield both


@pytest.fixture
def server(stage):
    return stage[0]


@pytest.fixture
def app(stage):
    app = stage[1]
    app("canvas.delete('all'), entry.delete(0, 'end'), events.clear(), canvas.unbind('<Button-1>')")
    return app


@pytest.mark.same_everywhere
def test_there_is_no_image_before_the_first_frame_then_a_cached_one_then_a_fresh_one(
    project, display, app
):
    project.environment |= display.environment
    project.configure(windows={"title": app.title})
    server = project.serve()
    record = server.begin(
        "while not Path('look').exists(): self.sleep(0.01)\nself.executor.next_frame()\nprint('looked')\nself.sleep(600)"
    )
    with pytest.raises(Refused, match="no_frame"):
        server("screenshot")
    project.write("look", "")
    until(lambda: "looked" in log_of(record))
    app("canvas.create_rectangle(100, 100, 120, 120, fill='#0000ff')")
    cached = server("screenshot")
    assert (cached["cached"], cached["width"], cached["height"]) == (True, 480, 320)
    assert Path(cached["path"]).parent == project.root / "logs/mcp/observations"
    assert picture(cached["path"])[110, 110].tolist() == [255, 255, 255]
    server("stop_task", run_id=record["run_id"], wait=50)
    fresh = server("screenshot")
    assert not fresh["cached"] and fresh["captured_at"] > cached["captured_at"]
    assert picture(fresh["path"])[110, 110].tolist() == [255, 0, 0]


@pytest.mark.same_everywhere
def test_a_screenshot_can_be_cropped_read_and_shown(server, app):
    app("label('Left side', 20, 50), label('Right side', 300, 150)")
    result = server.connection.raw("screenshot", region=[280, 130, 180, 60], text=True, inline=True)
    answer, image = json.loads(result.content[0].text), result.content[1]
    (line,) = answer["text"]
    assert line["text"] == "Right side" and abs(line["bbox"][0] - 300) < 8
    assert result.structured_content is None and "target x = 280" in answer["to_target"]
    assert base64.b64decode(image.data) == Path(answer["path"]).read_bytes()
    assert picture(answer["path"]).shape == (60, 180, 3)
    with pytest.raises(Refused, match="not inside the 480x320"):
        server("screenshot", region=[400, 0, 100, 50])


def test_an_inline_4k_picture_fits_any_client_and_maps_back_exactly():
    from ok_supervisor import pictures

    noise = np.random.default_rng(1).integers(0, 256, (2160, 3840, 3), np.uint8)
    noise[1500:1560, 3000:3060] = 255
    image, scale = pictures.inline(noise, pictures.encode(noise))
    shown = cv2.imdecode(
        np.frombuffer(base64.b64decode(image["data"]), np.uint8), cv2.IMREAD_GRAYSCALE
    )
    assert max(shown.shape) <= 1568 and len(image["data"]) < 1_000_000
    assert (np.argwhere(shown > 235).min(axis=0) * scale).tolist() == [1500, 3000]


def test_the_observe_example(server, app):
    app("label('Hello there', 40, 40)")
    record = server("run_task", file_path=str(ROOT / "examples/mcp_observe.py"), wait=50)
    assert record["result"]["text"] == ["Hello there"] and app.events("press", "down") == []
    saved = Path(record["result"]["picture"])
    assert saved.parent == server.project.root / "screenshots" and picture(saved).shape == (
        320,
        480,
        3,
    )


def test_mouse_and_keyboard_through_the_task_api(server, app):
    record = server.run("""
        self.click(100, 100, down_time=0.08)
        self.click(0.5, 0.25, move_back=True)
        self.right_click()
        self.swipe(10, 200, 300, 210, duration=0.1, after_sleep=0)
        self.click(200, 294)
        self.input_text('pass word')
        self.hotkey('shift', 'a')
        self.send_key('BackSpace', after_sleep=0.05)
        self.send_key('1')
        """)
    presses, releases = app.events("press"), app.events("release")
    assert [event["at"] for event in presses] == [
        [100, 100],
        [240, 80],
        [100, 100],
        [10, 200],
        [200, 294],
    ]
    assert releases[3]["at"] == [300, 210] and len(app.events("drag")) >= 2
    assert app("entry.get()") == "pass word1"
    kept = b"".join(path.read_bytes() for path in Path(record["artifact_directory"]).glob("*.*"))
    assert b"click" in kept and b"pass word" not in kept


def test_a_click_lasts_its_down_time(server, app):
    server.result("self.click(50, 50, down_time=0.3)")
    press, release = until(lambda: len(found := app.events("press", "release")) == 2 and found)
    assert release["stamp"] - press["stamp"] >= 200


def test_a_wait_returns_where_a_moving_thing_comes_to_rest(server, app):
    app(STAR.format(x=20, y=100))
    server("screenshot")
    server("add_template", name="star", bbox=[17, 97, 30, 30], anywhere=True)
    app("canvas.delete('all')")
    slide = f"lambda e: [{STAR.format(x=20, y=100)}, *(root.after(16 * n, canvas.move, 'star', 10, 0) for n in range(30))]"
    app(f"canvas.bind('<Button-1>', {slide})")
    assert server.result("self.click(400, 20)\nreturn self.expect_feature('star').bbox") == [
        317,
        97,
        30,
        30,
    ]


def test_a_wait_does_not_repeat_actions_while_its_result_settles(server, app):
    app("label('Claim', 40, 40)")
    server.result("""
        self.wait_until(lambda: (box := self.find_text('Claim')) and self.click(box) and box)
        self.wait_until(lambda: self.find_text('Claim'), pre_action=lambda: self.click(9, 9))
        """)
    assert len(app.events("press")) == 2


def test_a_wait_on_a_still_screen_recognises_once(server, app):
    app("label('Nothing new', 40, 40), canvas.focus_set()")
    calls = server.result(
        """
        calls = []
        self.wait_feature('absent', time_out=0.7, frame_processor=lambda image: calls.append(1) or image)
        return len(calls)""",
        post_init="self.executor.features.looks = lambda name, size: LOOKS",
        top="""
        import numpy as np
        from ok_worker.vision.features.feature_set import Feature, Looks
        LOOKS = Looks([Feature(np.eye(20, dtype=np.uint8)[..., None].repeat(3, 2) * 255, 200, 200, name='absent')], [], True)
        """,
        on_destroy="del self.executor.features.looks",
    )
    assert calls == 2  # once to look, and once to explain the miss
    app("entry.focus_set()")


def test_a_failure_explains_itself_with_the_frame_from_before_cleanup(server, app):
    app(STAR.format(x=20, y=100))
    server("screenshot")
    server("add_template", name="fixed_star", bbox=[17, 97, 30, 30])
    app("canvas.move('star', 200, 50), canvas.bind('<Button-1>', lambda e: canvas.delete('all'))")
    record = server.run(
        "self.click(self.expect_feature('fixed_star', time_out=0.3))",
        on_destroy="self.click(5, 5, after_sleep=0.1)",
    )
    failure = record["failure"]
    assert record["error"] == 'ExpectationFailed: feature "fixed_star" did not appear within 0.3 s'
    assert failure["source"].startswith("self.click(self.expect_feature") and failure[
        "file"
    ].endswith("attempt.py")
    assert (
        "needs 0.90" in failure["seen"][0]
        and "1.00 at [217, 147, 30, 30]; the reason is position" in failure["seen"][1]
    )
    frame = picture(failure["frame"])
    assert [0, 64, 208] in frame[159, 217:247].tolist() and frame[145, 230].tolist() == [0, 0, 255]
    assert (
        "ok_worker"
        not in log_of(record)
        .split("Traceback")[1]
        .split("ExpectationFailed")[0]
        .rpartition("\n")[0]
    )


def test_a_wait_that_times_out_quietly_is_noted(server, app):
    app("label('Sand', 40, 40)")
    record = server.run("return self.wait_ocr(match='Send', time_out=0.2)")
    assert (record["state"], record["result"]) == ("succeeded", None)
    assert 'text "Send" did not appear' in record["notes"][0] and '"Sand"' in record["notes"][0]
    assert "Timed out at attempt.py" in log_of(record)


def test_act_returns_what_it_found_the_screen_and_code_that_runs(server, app):
    app(
        "label('Open', 40, 40), label('Name', 40, 250), canvas.bind('<Button-1>', lambda e: root.after(150, label, 'Opened \"it\"', 200, 40))"
    )
    steps = [
        {"click": {"text": "Open"}},
        {"expect": {"text": 'Opened "it"'}},
        {"click": {"text": "Name", "offset": [100, 35]}},
        {"type": "a\\b"},
        {"key": "shift+c"},
        {"scroll": {"at": [9, 9], "count": -1}},
        {"drag": {"from": {"at": [300, 100]}, "to": {"at": [350, 120]}}},
    ]
    answer = server("act", steps=json.dumps(steps))
    assert answer["state"] == "succeeded", answer
    assert [found["name"] for found in answer["found"]] == ["Open", 'Opened "it"', "Name"]
    assert answer["code"].startswith('self.click(self.expect_text("Open"))\n')
    assert "Name" in [line["text"] for line in answer["text"]] and app("entry.get()") == "a\\bC"
    sent = [(event["kind"], event["at"]) for event in app.events("press", "release")]
    app("events.clear()")
    server.result(answer["code"])
    assert [(event["kind"], event["at"]) for event in app.events("press", "release")] == sent


def test_act_refuses_to_guess_between_two_targets(server, app):
    app("label('Delete', 40, 40), label('Delete', 40, 140), label('Keep', 300, 40)")
    answer = server("act", steps=[{"click": {"text": "Keep"}}, {"click": {"text": "Delete"}}])
    assert answer["state"] == "failed" and "2 places" in answer["error"]
    assert (
        len(answer["failure"]["seen"]) == 2
        and answer["code"].count("click") == len(app.events("press")) == 1
    )
    assert (
        server("act", steps=[{"click": {"text": "Delete", "box": [0, 120, 200, 60]}}])["state"]
        == "succeeded"
    )
    for bad in (
        {"clik": {"text": "a"}},
        {"click": {}},
        {"click": {"text": "a", "at": [1, 1]}},
        {"key": "a", "type": "b"},
    ):
        with pytest.raises(Refused, match=r"bad_argument.*steps.0"):
            server("act", steps=[bad])


def test_add_template_shows_the_crop_and_new_exports_are_used_at_once(server, app):
    for x in (20, 300):
        app(f"canvas.delete('all'), {STAR.format(x=x, y=100)}")
        server("screenshot", region=[0, 0, 10, 10])
        result = server.connection.raw("add_template", name="星 star", bbox=[x - 3, 97, 30, 30])
        assert cv2.imdecode(
            np.frombuffer(base64.b64decode(result.content[1].data), np.uint8), 1
        ).shape == (30, 30, 3)
        assert server.result("return self.find_one('星 star').x") == x - 3
    with pytest.raises(Refused, match=r"bad_template.*flat colour"):
        server("add_template", name="blank", bbox=[100, 200, 17, 22])
    assert "星 star" in server("generate_templates")["features"]
    assert "Exported" in server.project.cli("generate_templates").stdout


def test_the_trace_has_each_step_and_each_frame_once_and_survives_a_kill(server, app):
    app("label('Go', 40, 40), canvas.focus_set()")
    body = "self.click(self.expect_text('Go'))\nself.sleep(0.05)\nself.ocr()\nself.executor.activity.trace.flush()\nos._exit(1)"
    folder = Path(server.run(body, arguments={"repeat": 2})["artifact_directory"])
    traced = read_trace(folder)
    for attempt in traced.attempts:
        steps = attempt.steps[1:]
        assert [step["kind"] for step in steps] == ["wait", "input", "find", "failure"]
        assert steps[0]["line"] == steps[1]["line"] == steps[2]["line"] - 2
        assert all((folder / traced.frames[step["frame"]]["path"]).exists() for step in steps)
    assert len(traced.attempts) == 2 and len(list(folder.glob("frames/*"))) == 1
    app("entry.focus_set()")


@pytest.mark.parametrize("interface", ["mcp", "cli"])
@pytest.mark.same_everywhere
def test_a_window_that_appears_late_is_waited_for(project, display, interface):
    project.environment |= display.environment
    project.write(
        "tasks.py",
        "from ok import BaseTask\nclass Look(BaseTask):\n    def run(self): return self.frame[5, 5]",
    )
    project.configure(
        windows={"title": f"late {interface}"}, onetime_tasks=[["tasks", "Look"]], start_timeout=40
    )
    server = project.serve() if interface == "mcp" else None
    with contextlib.ExitStack() as stack:
        opener = threading.Timer(3, lambda: stack.callback(App(display, f"late {interface}").close))
        opener.start()
        stack.callback(opener.join)
        if server:
            record = server("run_task", task_id="tasks.Look", wait=50)
        else:
            record = json.loads(project.cli("run_task", "Look", "--json").stdout)
    assert record["result"] == [0, 0, 255]


@pytest.mark.same_everywhere
def test_no_such_window_lists_those_that_are_open(project, display, app):
    project.environment |= display.environment
    project.configure(windows={"title": "not this one"}, start_timeout=0.2)
    server = project.serve()
    record = server.run(on_destroy="print('cleaned')")
    assert (record["state"], record["phase"]) == ("failed", "preparing")
    assert app.title in record["error"] and "cleaned" in log_of(record)
    with pytest.raises(Refused, match=f"no_target.*{app.title}"):
        server("screenshot")
    assert app.title in [
        window["title"] for window in until(lambda: server("get_runtime_status")["open_windows"])
    ]


@pytest.mark.parametrize("private", [False] if WINDOWS else [False, True])
def test_a_launched_target_outlives_workers_and_ends_only_with_a_private_display(
    project, display, private
):
    project.environment |= display.environment
    launch = [sys.executable, TARGET_APP, "launched"]
    project.configure(windows={"title": "launched", "launch": launch, "private_display": private})
    server = project.serve()
    used = server.result(
        "self.click(200, 294)\nself.input_text('still here')\nreturn os.environ.get('DISPLAY')"
    )
    targets = [p for p in server.descendants() if TARGET_APP in " ".join(p.cmdline())]
    try:
        server("exit_process", reason="to see what stays")
        server.run("os._exit(1)")
        assert server.result("return self.expect_text('still here').name") == "still here"
        if private:
            import xcffib

            assert used != display.environment["DISPLAY"]
            with pytest.raises(xcffib.ConnectionException):  # it takes the cookie
                xcffib.connect(used)
        server.close()
        assert targets and all(alive(target) != private for target in targets)
    finally:
        for target in targets:
            with contextlib.suppress(psutil.NoSuchProcess):
                target.kill()


@pytest.mark.parametrize(
    ("launch", "words"),
    [(["no-such-program"], "could not start"), ([sys.executable, "-c", "exit(3)"], "code 3")],
)
@pytest.mark.same_everywhere
def test_a_launch_that_fails_is_reported_without_waiting_it_out(project, display, launch, words):
    project.environment |= display.environment
    project.configure(windows={"title": "never", "launch": launch}, start_timeout=600)
    assert words in project.serve().run()["error"]


def test_a_retitled_target_stays_the_target_of_the_next_worker_too(tmp_path, display):
    with served_app(tmp_path / "p", display, {}) as (server, app):
        server.result("self.frame")
        app("root.title('saved')")
        server("exit_process", reason="a worker that never saw the old title")
        assert server.result("return self.hwnd_title") == "saved"
        with contextlib.closing(App(display, app.title)) as users_own:
            for _ in range(2):
                assert "2 windows match" in server.run("self.click(5, 5)")["error"]
            assert users_own.events("press") == []


@pytest.mark.same_everywhere
def test_a_template_from_a_saved_screenshot_knows_that_a_dialog_enlarged_it(tmp_path, display):
    with served_app(tmp_path / "p", display, {}) as (server, app):
        app(STAR.format(x=20, y=100) + ", dialog((200, 100, 400, 50))")
        shot = until(lambda: (found := server("screenshot"))["width"] > 480 and found)
        server("add_template", name="box_star", bbox=[17, 97, 30, 30], image=shot["path"])
        assert server.result("return self.get_box_by_name('box_star').bbox") == [17, 97, 30, 30]


@pytest.mark.same_everywhere
def test_text_that_may_be_behind_a_dialog_is_not_reported_absent(tmp_path, display):
    with served_app(tmp_path / "p", display, {}) as (server, app):
        app("label('Unsaved changes', 60, 100), dialog((300, 120, 30, 60))")
        assert "a dialog or menu hides" in str(
            server.run("self.find_text('Unsaved changes')")["failure"]
        )
        assert (
            server.result("return self.find_text('Unsaved changes', box=[0, 220, 400, 50])") is None
        )
        app("root.after(1500, lambda: root.winfo_children()[-1].destroy())")
        assert server.result(
            "return self.wait_until(lambda: self.find_text('Unsaved changes')).name"
        )
