"""A run fails if any part of its work failed or never ran."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from support.desktop import TARGET_APP, WINDOWS, App, Display, until
from support.runtime import log_of, task_source
from support.tk_form import FORM

HELPERS = """
import asyncio, functools, threading, warnings
from concurrent.futures import ThreadPoolExecutor

def raise_error(delay=0):
    time.sleep(delay)
    raise ValueError("row 7 was refused")

async def save_async():
    pass

def save_lazily():
    yield

def start_thread(function, *arguments, **options):
    (thread := threading.Thread(target=function, args=arguments, **options)).start()
    return thread
"""
DECORATORS = {
    "returning": "lambda function: functools.wraps(function)(lambda self: function(self))",
    "discarding": "lambda function: functools.wraps(function)(lambda self: function(self) and None)",
    "anonymous": "lambda function: lambda self: function(self) and None",
    "exhausting": "lambda function: functools.wraps(function)(lambda self: list(function(self)))",
}


def test_reset_to_start_that_returns_false_fails_before_run(shared):
    record = shared.run("print('@ran')", reset_to_start="return False")
    assert (record["state"], record["phase"]) == ("failed", "resetting")
    assert "reset_to_start returned False" in record["error"] and "@ran" not in log_of(record)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return save_lazily()", "returned a generator"),
        ("return (print(n) for n in range(3))", "returned a generator"),
        ("return map(print, [1])", "returned a map"),
        ("return save_async()", "returned an awaitable"),
        ("save_async()", "save_async() was never awaited"),
        ("warnings.simplefilter('ignore')\nsave_async()", "never awaited"),
        ("self.pending = save_async()", "never awaited"),
        ("self.wait_until(save_async)", "never awaited"),
        ("start_thread(save_async).join()", "never awaited"),
        ("start_thread(raise_error).join()", "row 7 was refused"),
        ("start_thread(raise_error, 0.3)", "row 7 was refused"),
        ("start_thread(raise_error, daemon=True), self.sleep(600)", "row 7 was refused"),
        ("start_thread(raise_error).join()\ntry: self.sleep(0)\nexcept Exception: pass", "row 7"),
        ("start_thread(sys.exit, 3).join()", "SystemExit"),
        ("self.handler.post(raise_error)", "row 7 was refused"),
        ("self.handler.post(raise_error, 0.1), self.sleep(600)", "row 7 was refused"),
        ("self.handler.post(lambda: (time.sleep(0.1), self.send_key('a')))", "was not sent"),
        ("return enumerate(save_lazily())", "which nothing iterates"),
        (
            "async def main():\n asyncio.create_task(asyncio.to_thread(raise_error))\n await asyncio.sleep(0.1)\nasyncio.run(main())",
            "row 7 was refused",
        ),
        ("self.handler.post(save_lazily)", "returned a generator"),
        ("with ThreadPoolExecutor() as pool: pool.submit(raise_error)", "row 7 was refused"),
    ],
)
def test_work_that_failed_or_never_ran_fails_the_run(shared, body, expected):
    record = shared.run(body, top=HELPERS)
    assert record["state"] == "failed" and expected in record["error"], record
    if "row 7" in expected:
        assert record["failure"]["source"] == 'raise ValueError("row 7 was refused")'
    assert shared.run("pass", top=HELPERS)["state"] == "succeeded"


@pytest.mark.parametrize(
    "body",
    [
        "asyncio.run(save_async())",
        "start_thread(sys.exit).join()",
        "with ThreadPoolExecutor() as pool: assert pool.submit(raise_error).exception()",
        "with ThreadPoolExecutor() as pool:\n try: pool.submit(raise_error).result()\n except ValueError: pass",
        "self.handler.post(print)",
        "with ThreadPoolExecutor() as pool:\n try: list(pool.map(raise_error, [0, 0, 0.1]))\n except ValueError: pass",
    ],
)
def test_background_work_that_is_done_or_handled_passes(shared, body):
    record = shared.run(body, top=HELPERS)
    assert (record["state"], record["notes"]) == ("succeeded", []), record


def test_a_dropped_post_gets_a_note(shared):
    record = shared.run("self.handler.post(raise_error, 60)", top=HELPERS)
    assert record["state"] == "succeeded" and "dropped from it: raise_error" in record["notes"][0]


@pytest.mark.parametrize("decorator", DECORATORS)
def test_a_generator_behind_a_decorator_fails_unless_that_runs_it(shared, decorator):
    source = task_source("yield 1", top=f"{HELPERS}\ndecorate = {DECORATORS[decorator]}")
    shared.project.write("lazy.py", source.replace("    def run", "    @decorate\n    def run"))
    record = shared("run_task", file_path="lazy.py", wait=50)
    assert record["state"] == ("succeeded" if decorator == "exhausting" else "failed"), record


def test_a_subtask_fails_its_parent_and_finishes_only_itself(project):
    subtasks = {
        "Refusing": task_source("return False", name="Refusing"),
        "Lazy": task_source("yield", name="Lazy"),
        "Deferred": task_source(name="Deferred").replace("def run", "async def run"),
        "Finishing": task_source("raise __import__('ok').FinishedException", name="Finishing"),
    }
    project.write("subtasks.py", "\n".join(subtasks.values()))
    project.configure(onetime_tasks=[["subtasks", name] for name in subtasks])
    server = project.serve()
    for name in subtasks:
        record = server.run(
            f"self.run_task_by_class(subtasks.{name})\nreturn 'after'", top="import subtasks"
        )
        if name == "Finishing":
            assert (record["state"], record["result"]) == ("succeeded", "after")
        else:
            assert record["state"] == "failed" and f"{name}.run returned" in record["error"]


def test_a_trigger_whose_thread_raises_is_listed_as_failing(project):
    body = "start_thread(raise_error).join()"
    source = task_source(body, base="TriggerTask", top=HELPERS, default_config={"_enabled": True})
    project.write("watch.py", source)
    project.configure(trigger_tasks=[["watch", "Task"]])
    server = project.serve()
    server.call_operator("set_scheduler", running=True)
    failures = until(lambda: server("get_runtime_status")["failing_triggers"])
    assert "row 7 was refused" in failures["watch.Task"]


def test_assertions_hold_under_pythonoptimize(project):
    project.environment["PYTHONOPTIMIZE"] = "1"
    project.write("checks.py", "def check_total(): assert 1 + 1 == 3")
    project.write("t.py", task_source("checks.check_total()", top="import checks"))
    result = project.cli("run_task", "t.py")
    assert result.returncode == 1 and "AssertionError" in result.stderr
    assert project.cli("replay").returncode == 1


@pytest.mark.same_everywhere
def test_a_result_of_over_64_mb_is_saved_whole(shared):
    record = shared.run("return 'x' * (65 << 20)")
    path = Path(record["result"]["path"])
    assert len(json.loads(path.read_bytes())) == 65 << 20 and str(path) in record["notes"][0]
    path.unlink()


def write_exiting_app(project):
    """Return the command of an application that a left click crashes, and a right click quits."""
    bindings = """
import os
root.bind("<ButtonRelease-1>", lambda event: os._exit(3) if os.name == "nt" else os.abort())
root.bind("<ButtonRelease-3>", lambda event: os._exit(0))
root.mainloop()"""
    source = Path(TARGET_APP).read_text("utf-8").replace("root.mainloop()", bindings)
    return [sys.executable, str(project.write("app.py", source)), "exiting"]


@pytest.mark.skipif(WINDOWS, reason="a private display")
def test_a_crash_of_the_launched_application_fails_the_run_and_quitting_does_not(project):
    windows = {"title": "exiting", "launch": write_exiting_app(project), "private_display": True}
    project.configure(windows=windows | {"display_size": [800, 600]})
    server = project.serve()
    for _ in range(3):
        record = server.run("self.click(50, 50)")
        assert record["state"] == "failed" and "SIGABRT" in record["error"], record
    assert server("act", steps=[{"click": {"at": [50, 50]}}])["state"] == "failed"
    for body in ("self.restart_target()", "self.right_click(50, 50)"):
        assert server.run(body)["state"] == "succeeded"


@pytest.mark.skipif(WINDOWS, reason="a private display")
def test_a_crash_fails_a_task_that_closes_its_target_afterwards(project):
    windows = {"title": "exiting", "launch": write_exiting_app(project), "private_display": True}
    project.write(
        "t.py", task_source("self.click(50, 50)", default_config={"Exit After Task": True})
    )
    project.configure(windows=windows, onetime_tasks=[["t", "Task"]])
    result = project.cli("run_task", "Task")
    assert result.returncode == 1 and "SIGABRT" in result.stderr, result


def test_a_crash_is_noticed_by_a_later_command_than_the_one_that_launched_it(project, display):
    project.environment |= display.environment
    project.configure(windows={"title": "exiting", "launch": write_exiting_app(project)})
    project.write("look.py", task_source("return self.executor.device.current().pid"))
    project.write("crash.py", task_source("self.click(50, 50), self.sleep(0.5)"))
    application = psutil.Process(
        json.loads(project.cli("run_task", "look.py", "--json").stdout)["result"]
    )
    try:
        result = project.cli("run_task", "crash.py")
        assert result.returncode == 1 and "during the run" in result.stderr, result
    finally:
        if application.is_running():
            application.kill()


@pytest.mark.skipif(WINDOWS, reason="X11")
def test_a_display_that_dies_during_choose_menu_fails_the_run(project):
    display = Display()
    form = App(display, "the form")
    try:
        form(f"exec({FORM!r}, globals())")
        # The menu stays open until the server dies, so the verb is still waiting for it to close.
        server_pid = display._processes[0].pid
        kill = f"(time.sleep(0.5), __import__('os').kill({server_pid}, 9))"
        form(f"root.bind_class('Menu', '<ButtonRelease>', lambda event: {kill})")
        form("menu.add_command(label='Commit')")
        project.environment |= display.environment
        project.configure(windows={"title": "the form"})
        record = project.serve().run("self.choose_menu('Orders', 'Commit')")
        assert record["state"] == "failed" and "is gone" in record["error"], record
    finally:
        form.close(), display.close()
