"""What applications written for ok-script rely on, with a supervisor and a real window."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ok_worker.vision.images import read_image
from support.desktop import WINDOWS, until
from support.runtime import Refused, alive, log_of, task_source

ON = {"_enabled": True}
NOTE = "def note(text):\n    with open('notes', 'a') as file: file.write(text)\n"


def configure(project, app, top="", windows="", **config):
    """Like `project.configure`, where values that are strings are source code."""
    rest = "".join(f"{k!r}: {v if isinstance(v, str) else repr(v)}, " for k, v in config.items())
    text = f"from ok import *\n{top}\nconfig = {{'windows': {{'title': {app.title!r}, {windows}}}, {rest}}}"
    project.write("src/config.py", text)


def notes(project):
    path = project.root / "notes"
    return path.read_text() if path.exists() else ""


def keys_pressed(app):
    return "".join(event["key"] for event in app.events("down"))


@pytest.mark.same_everywhere
def test_input_from_a_second_thread_is_sent_in_order(on_screen, app):
    server = on_screen.serve()
    server.result("""
        import threading
        self.click(30, 290)
        thread = threading.Thread(target=lambda: [self.send_key(key) for key in "abcdef"])
        thread.start()
        while thread.is_alive():
            self.click(300, 100)
            self.next_frame()
        """)
    until(lambda: keys_pressed(app) == "abcdef")
    assert len(app.events("press")) == len(app.events("release"))

    lost = server.run("""
        import threading
        thread = threading.Thread(target=lambda: self.click(5000, 5000))
        thread.start(), thread.join()
        """)
    assert lost["state"] == "failed" and "outside the" in lost["error"]


@pytest.mark.same_everywhere
def test_a_thread_sends_nothing_once_its_run_has_ended(on_screen, app):
    server = on_screen.serve()
    server.result("""
        import threading
        def late():
            while not Path("go").exists(): time.sleep(0.01)
            try: self.send_key("a")
            finally: Path("tried").touch()
        threading.Thread(target=late).start()
        """)
    on_screen.write("go", "")
    until((on_screen.root / "tried").exists)
    assert app.events("down") == []


@pytest.mark.parametrize("ending", ["lets go", "fails", "is switched off", "is suspended"])
@pytest.mark.same_everywhere
def test_a_triggers_key_stays_down_until_it(on_screen, app, display, ending):
    body = """
        note("x")
        if Path("fails").exists(): raise ValueError
        if Path("lets go").exists(): self.send_key_up("a")
        elif not hasattr(self, "holding"): self.holding = self.send_key_down("a")
        """
    on_screen.write(
        "tasks.py", task_source(body, name="Hold", base="TriggerTask", top=NOTE, default_config=ON)
    )
    configure(on_screen, app, trigger_tasks=[["tasks", "Hold"]])
    on_screen.serve()
    on_screen.cli("scheduler", "start")
    until(lambda: len(notes(on_screen)) > 10)
    assert display.held() and not app.events("up")
    if ending == "is suspended":
        on_screen.cli("scheduler", "pause")
    elif ending == "is switched off":
        on_screen.write("configs/Hold.json", '{"_enabled": false}')
    else:
        on_screen.write(ending, "")
    until(lambda: not display.held(), 4)


@pytest.mark.same_everywhere
def test_a_true_result_gives_earlier_triggers_their_turn_first(project):
    parts = {"base": "TriggerTask", "default_config": ON, "trigger_interval": 1e-9}
    source = task_source("note('a')", name="A", top=NOTE, **parts)
    busy = "note('b')\nself.n = getattr(self, 'n', 0) + 1\nreturn self.n < 3"
    source += task_source(busy, name="B", **parts) + task_source("note('c')", name="C", **parts)
    project.write("tasks.py", source)
    project.configure(trigger_tasks=[["tasks", name] for name in "ABC"])
    project.serve()
    project.cli("scheduler", "start")
    until(lambda: len(notes(project)) > 1000)  # with a floor of 0.1 s, this would take 33 s
    assert notes(project).startswith("abababcabc")


@pytest.mark.same_everywhere
def test_a_task_with_an_invalid_saved_option_is_listed_and_does_not_run(on_screen, app):
    on_screen.write("tasks.py", task_source("return self.config['Count'], self.get_global_config('Speed')['Speed']", name="Job", default_config={"Count": 1}))  # fmt: skip
    groups = "[ConfigOption('Shared', {'Speed': 2})]"
    configure(on_screen, app, onetime_tasks=[["tasks", "Job"]], global_configs=groups)
    on_screen.write("configs/Job.json", '{"Count": "many"}')
    server = on_screen.serve()
    run = lambda: server("run_task", task_id="tasks.Job", wait=50)
    (task,) = server("list_tasks")
    assert "'Count' must be a whole number" in task["error"] and task["options"] == {"Count": 1}
    assert "'Count' must be" in run()["error"]
    on_screen.write("configs/Job.json", '{"Count": 3}')
    on_screen.write("configs/Shared.json", '{"Speed": []}')
    assert "Shared.json" in run()["error"]
    on_screen.write("configs/Shared.json", '{"Speed": 7}')
    assert run()["result"] == [3, 7]


@pytest.mark.same_everywhere
def test_what_the_config_hides_is_in_no_picture_that_is_kept(on_screen, app):
    app(
        "canvas.create_rectangle(380, 0, 480, 260, fill='#0000ff', width=0), label('ID 123456', 20, 200)"
    )
    top = "def cover(frame):\n    frame[:, 380:] = 0\n    return frame"
    configure(
        on_screen,
        app,
        top,
        screenshot_processor="cover",
        blur_area="lambda w, h: Box(0, 190, 200, 40)",
    )
    server = on_screen.serve()
    assert "123456" not in str(server("screenshot", text=True)["text"])
    record = server.run("""
        assert self.frame[100, 400, 0] == 255 and self.find_text("ID 123456")
        self.screenshot("mine")
        self.expect_text("absent", 0.1)
        """)
    assert "did not appear" in record["error"]
    server("add_template", name="corner", bbox=[0, 0, 20, 20])
    kept = [p for p in on_screen.root.rglob("*.png") if read_image(p).shape[:2] == (320, 480)]
    assert {p.parent.name for p in kept} == {"observations", "frames", record["run_id"], "screenshots", "ok_templates"}  # fmt: skip
    for pixels in map(read_image, kept):
        assert not pixels[20:180, 390:470].any() and (pixels[205:215, 40:90] == 128).mean() > 0.9

    configure(on_screen, app, screenshot_processor="lambda frame: 1 / 0")
    assert (read_image(Path(server("screenshot")["path"])) == 128).all()


def test_a_window_of_another_shape_is_resized_and_a_small_one_is_refused(on_screen, app):
    sizes = {"ratio": "16:9", "min_size": (600, 300), "resize_to": [(7680, 4320), (640, 360)]}
    configure(on_screen, app, supported_resolution=sizes)
    server = on_screen.serve()
    assert server("screenshot")["width"] == 480  # looking changes nothing
    assert server.result("return self.width, self.height") == [640, 360]
    configure(on_screen, app, supported_resolution={"min_size": (1280, 720)})
    assert "min_size is 1280x720" in server.run()["error"]


def test_the_window_and_an_interaction_of_the_projects_own(on_screen, app):
    top = f"""{NOTE}
class Mine(PynputInteraction):
    def click(self, x=-1, y=-1, move_back=False, name=None, down_time=0.01, move=True, key="left"):
        note(f"click {{self.hwnd_window.width}};")
        super().click(x + 1, y, move_back, name, down_time, move, key)
    def send_key(self, key, down_time=0.01):
        note(f"key {{key}};")
    def scroll(self, x, y, scroll_amount):
        note("scroll;")
"""
    configure(on_screen, app, top, "'interaction': [Mine, 'PyDirect']")
    window = on_screen.serve().result("""
        self.click_box(__import__("ok").Box(90, 90, 20, 20), after_sleep=0), self.send_key("a"), self.scroll(9, 9, 1)
        w = self.hwnd
        w.bring_to_front()
        return w.hwnd > 0, w.exists, w.visible, w.height, self.executor.method.get_abs_cords(5, 6)
        """)
    corner = app("root.winfo_rootx() + 5, root.winfo_rooty() + 6")
    assert (
        window == [True, True, True, 320, corner] and notes(on_screen) == "click 480;key a;scroll;"
    )
    assert [event["at"] for event in app.events("press", "down")] == [[101, 100]]


@pytest.mark.same_everywhere
def test_a_task_pauses_starts_another_and_disables_itself(on_screen, app, display):
    first = (
        "self.send_key_down('a')\nself.get_task_by_class(Second).start()\nself.pause()\nnote('1')"
    )
    source = task_source(first, name="First", top=NOTE)
    source += task_source("note('2')\nself.disable()\nself.sleep(60)", name="Second")
    on_screen.write("tasks.py", source)
    configure(on_screen, app, onetime_tasks=[["tasks", "First"], ["tasks", "Second"]])
    server = on_screen.serve()
    record = server("run_task", task_id="tasks.First")
    until(lambda: server("get_runtime_status")["task_paused"])
    assert notes(on_screen) == "" and not display.held()
    on_screen.cli("scheduler", "start")
    assert server.finish(record)["state"] == "succeeded"
    second = server.finish(server("get_runtime_status")["recent_runs"][0])
    assert (second["state"], second["error"]) == ("cancelled", "The task disabled itself.")
    assert notes(on_screen) == "12"


@pytest.mark.same_everywhere
def test_exit_after_task_closes_the_target_and_the_console_but_not_under_an_agent(on_screen, app):
    on_screen.write("tasks.py", task_source(name="Job", __init__="self.add_exit_after_config()"))
    on_screen.write("configs/Job.json", '{"Exit After Task": true}')
    configure(on_screen, app, onetime_tasks=[["tasks", "Job"]])
    agents = on_screen.serve()
    assert agents("run_task", task_id="tasks.Job", wait=50)["state"] == "succeeded"
    assert app("1")
    console = on_screen.serve("gui", "--no-browser", connect=False)
    assert on_screen.cli("run_task", "Job").returncode == 0
    assert app.process.wait(20) == 0
    until(lambda: not alive(console.pid))


@pytest.mark.skipif(WINDOWS, reason="Linux")
def test_the_program_to_launch_is_calculated(project, display):
    from support.desktop import TARGET_APP

    launcher = project.write("go.sh", f"#!/bin/sh\nexec {sys.executable} {TARGET_APP} calculated")
    launcher.chmod(0o755)
    project.environment |= display.environment
    hook = f"lambda path: note(f'{{path}};') or {str(launcher)!r}"
    project.write("config.py", f"{NOTE}config = {{'windows': {{'title': 'calculated', 'calculate_pc_exe_path': {hook}}}}}")  # fmt: skip
    server = project.serve()
    with pytest.raises(Refused, match="No window matches"):
        server("screenshot")
    close = "self.executor.device.ask_to_close()\nself.wait_until(lambda: not self.hwnd.exists)"
    server.result(close), server.result(close)
    assert notes(project) == f"None;{Path(sys.executable).resolve()};"


@pytest.mark.same_everywhere
def test_run_task_from_a_tasks_own_file(on_screen, app):
    main = "if __name__ == '__main__':\n    from src.config import config\n    from ok import run_task\n    run_task(config, task=Job)"
    on_screen.write(
        "job.py",
        task_source("note('ran')\nreturn Path('good').exists()", name="Job", top=NOTE) + main,
    )
    run = lambda: subprocess.run([sys.executable, "job.py"], cwd=on_screen.root, env=on_screen.environment, capture_output=True).returncode  # fmt: skip
    assert run() == 1
    on_screen.write("good", "")
    assert run() == 0 and notes(on_screen) == "ranran"


@pytest.mark.same_everywhere
def test_the_diagnosis_task_shows_its_figures_until_it_is_stopped(on_screen, app):
    from ok_supervisor.api.client import Client
    from ok_supervisor.project import Project

    configure(on_screen, app, onetime_tasks=[["ok", "DiagnosisTask"]])
    server = on_screen.serve()
    record = server("run_task", task_id="ok.DiagnosisTask")
    info = lambda: Client.require(Project(on_screen.root)).call("overview")["tasks"][0]["info"]
    until(lambda: info().get("Frames", 0) > 1)
    assert info()["Resolution"] == "480x320" and info()["Frame Rate"] > 0
    assert server("stop_task", run_id=record["run_id"], wait=20)["state"] == "cancelled", log_of(
        record
    )


@pytest.mark.same_everywhere
def test_the_doctor_names_each_key_and_each_use_that_has_no_effect(project):
    body = "self.adb_shell('ls')\nself.executor.submit(print)\nself.executor.reset_scene()\nself.get_status()"
    top = (
        "from ok import og, Analytics\nimport ok.update\nfrom ok.gui.Communicate import communicate"
    )
    project.write("old.py", task_source(body, top=top, get_status="return og.main_window"))
    project.write("tasks.py", task_source("self.click(1, 1)", name="Job"))
    project.configure(adb={}, gui_icon="x", ocr={"lib": "x", "bg": {}}, supported_resolution={"force_ratio": True}, onetime_tasks=[["tasks", "Job"]])  # fmt: skip
    checks = {each["check"]: each for each in json.loads(project.cli("doctor", "--json").stdout)}
    assert checks["keys"]["warning"] and checks["keys"]["detail"].splitlines() == [
        "supported_resolution.force_ratio is not known. Whatever it did in ok-script does not happen here.",
        "no effect here: adb, gui_icon, ocr.lib, ocr.bg",
    ]
    assert [line.split(" (")[0] for line in checks["source"]["detail"].splitlines()[1:]] == [
        "old.py:4  ok.Analytics",
        "old.py:5  ok.update",
        "old.py:6  ok.gui.Communicate.communicate",
        "old.py:14  self.adb_shell",
        "old.py:15  self.executor.submit",
        "old.py:19  og.main_window",
    ]
    assert checks["tasks"]["ok"] and "no such device" in checks["display"]["detail"]
    assert "no such device" in project.cli("run_task", "Job").stderr  # and not the whole screen
