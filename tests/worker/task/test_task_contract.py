"""The task file contract, over MCP."""

import hashlib
import json
import os
from pathlib import Path

import pytest

from ok import BaseTask
from ok_worker.loading.lifecycle import construct
from support.desktop import until
from support.runtime import Refused, log_of, task_source

HOOKS = ["after_init", "post_init", "reset_to_start", "verify_start_state", "run", "on_destroy"]


def traced(**endings):
    return {hook: f"print('@{hook}')\n{endings.get(hook, '')}" for hook in HOOKS}


def hooks_called(record):
    return [line[1:] for line in log_of(record).splitlines() if line.startswith("@")]


def test_hooks_are_called_in_order(shared):
    record = shared.run(**traced(run="return {'rows': 3}"))
    assert hooks_called(record) == HOOKS
    assert (record["state"], record["result"], record["error"]) == ("succeeded", {"rows": 3}, None)


@pytest.mark.parametrize(
    ("hook", "phase"),
    [
        *zip(
            HOOKS,
            ["loading", "loading", "resetting", "verifying_start", "running", "cleanup"],
            strict=True,
        )
    ],
)
def test_a_hook_that_raises_fails_the_run_and_cleanup_still_happens(shared, hook, phase):
    record = shared.run(**traced(**{hook: "raise RuntimeError('no luck')"}))
    assert hooks_called(record) == list(
        dict.fromkeys([*HOOKS[: HOOKS.index(hook) + 1], "on_destroy"])
    )
    assert (record["state"], record["phase"]) == ("failed", phase)
    assert record["error"] == "RuntimeError: no luck"
    assert record["failure"]["source"] == "raise RuntimeError('no luck')"
    assert "Traceback" in log_of(record)


def test_a_failed_cleanup_does_not_hide_the_first_failure(shared):
    record = shared.run("1 / 0", on_destroy="raise KeyError('later')")
    assert record["error"].startswith("ZeroDivisionError")
    assert "later" in record["notes"][0]


@pytest.mark.parametrize(
    ("value", "passes"),
    [
        ("None", True),
        ("True", True),
        ("np.True_", True),
        ("False", False),
        ("1", False),
        ("'ok'", False),
        ("[]", False),
    ],
)
def test_what_verify_start_state_may_return(shared, value, passes):
    record = shared.run(**traced(verify_start_state=f"return {value}"), top="import numpy as np")
    assert ("run" in hooks_called(record)) == passes
    assert record["state"] == ("succeeded" if passes else "failed")


@pytest.mark.parametrize(
    ("value", "state"),
    [
        ("None", "succeeded"),
        ("0", "succeeded"),
        ("''", "succeeded"),
        ("False", "failed"),
        ("np.False_", "failed"),
    ],
)
def test_what_run_may_return(shared, value, state):
    assert shared.run(f"return {value}", top="import numpy as np")["state"] == state


def test_a_bare_assertion_still_says_what_failed(shared):
    assert shared.run("assert 1 + 1 == 3")["error"] == "AssertionError: assert 1 + 1 == 3"


def test_each_attempt_gets_a_fresh_unlisted_instance(shared):
    body = "self.count = getattr(self, 'count', 0) + 1\nreturn self.count"
    assert [shared.result(body), shared.result(body)] == [1, 1]
    assert shared("list_tasks") == []


def test_an_edit_of_the_same_size_and_time_is_what_runs(shared):
    path = shared.project.write("edited.py", task_source("return 1"))
    times = path.stat()
    first = shared("run_task", file_path=str(path), wait=50)
    shared.project.write("edited.py", task_source("return 2"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    second = shared("run_task", file_path=str(path), wait=50)
    assert (first["result"], second["result"]) == (1, 2)
    assert second["source_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_sibling_and_project_imports(shared):
    shared.project.write("src/names.py", "WHO = 'project'")
    for folder in ("one", "two 二"):
        shared.project.write(f"{folder}/beside.py", f"WHO = {folder!r}")
        source = task_source(
            "return [beside.WHO, WHO]", top="import beside\nfrom src.names import WHO"
        )
        shared.project.write(f"{folder}/任务 a.py", source)
    for folder in ("one", "two 二", "one"):
        assert shared("run_task", file_path=f"{folder}/任务 a.py", wait=50)["result"] == [
            folder,
            "project",
        ]


def test_an_unchanged_helper_stays_cached(shared):
    shared.project.write("tally.py", "seen = []")
    body = "import tally\ntally.seen.append(1)\nreturn len(tally.seen)"
    assert [shared.result(body), shared.result(body)] == [1, 2]


def test_a_file_as_notepad_saves_it(shared):
    source = task_source("return '中文'").replace("\n", "\r\n")
    (shared.project.root / "notepad.py").write_bytes(source.encode("utf-8-sig"))
    assert shared("run_task", file_path="notepad.py", wait=50)["result"] == "中文"


def test_the_record_and_the_artifacts(shared):
    record = shared.run("(self.artifact_directory / 'mine.txt').write_text('kept')")
    folder = shared.project.root / "logs" / "mcp" / record["run_id"]
    assert Path(record["artifact_directory"]) == folder
    assert (Path(record["log_path"]), Path(record["status_path"])) == (
        folder / "run.log",
        folder / "status.json",
    )
    assert (folder / "mine.txt").read_text() == "kept"
    assert json.loads((folder / "status.json").read_bytes()) == record
    assert record["created_at"] <= record["finished_at"]


def test_a_projects_own_logging_set_up_does_not_empty_later_logs(shared):
    shared.run(
        "self.log_info('first')\nlogging.config.dictConfig({'version': 1, 'root': {}})",
        top="import logging.config",
    )
    log = log_of(shared.run("self.log_info('hello')\n1 / 0"))
    assert "hello" in log and "Traceback" in log


def test_the_log_has_the_tasks_thread_and_no_other(shared):
    record = shared.run(
        """
        print('to stdout 中文')
        print('to stderr', file=sys.stderr)
        os.write(1, b'to the descriptor\\n')
        self.log_info('to the task log')
        Logger.get_logger(__name__).warning('to a Logger')
        thread = threading.Thread(target=lambda: (print('aside one'), self.log_info('aside two')))
        thread.start()
        thread.join()
        """,
        top="import threading\nfrom ok import Logger",
    )
    log = log_of(record)
    for line in ("stdout 中文", "stderr", "the descriptor", "the task log", "a Logger"):
        assert f"to {line}" in log
    assert "aside" not in log
    app_log = (shared.project.root / "logs/app.log").read_text(encoding="utf-8")
    assert "aside one" in app_log and "aside two" in app_log


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\ndef broken(:\n", "SyntaxError: invalid syntax (bad.py, line 2)"),
        ("import no_such_module", "No module named 'no_such_module'"),
        (task_source(name="Tusk"), "no class named Task"),
        ("class Task: pass", "subclass of BaseTask"),
        (task_source(reset_to_start=None), "no reset_to_start(self)"),
        (task_source(verify_start_state=None), "no verify_start_state(self)"),
        (task_source(None), "no run(self)"),
        (task_source().replace("def run", "async def run"), "run is async"),
        (task_source("yield"), "run has a `yield`"),
    ],
    ids=range(9),
)
def test_a_bad_file_fails_while_loading_and_says_why(shared, source, words):
    shared.project.write("bad.py", source)
    record = shared("run_task", file_path="bad.py", wait=50)
    assert (record["state"], record["phase"]) == ("failed", "loading")
    assert words in record["error"]


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("run_task", {"file_path": "missing.py"}, "bad_file: There is no file"),
        ("run_task", {"file_path": "src"}, "bad_file: .* not a Python file"),
        ("run_task", {"file_path": "logs/.gitignore"}, "bad_file: .* not a Python file"),
        ("run_task", {}, "bad_argument: Give either"),
        ("run_task", {"task_id": "nope"}, "unknown_task: 'nope'"),
        ("run_task", {"file_path": "a.py", "wait": -1}, "bad_argument: .*wait"),
        ("run_task", {"path": "a.py"}, "bad_argument: .*path"),
        ("get_run_status", {"run_id": "nope"}, "unknown_run: There is no run 'nope'"),
        ("get_run_status", {"run_id": "../.."}, "unknown_run"),
        ("stop_task", {"run_id": "nope"}, "unknown_run"),
        ("get_skill", {"skill_id": "devlop"}, "unknown_skill: .*Did you mean 'develop'"),
        ("exit_process", {"reason": "  "}, "bad_argument: .*reason"),
    ],
)
def test_a_bad_call_is_refused_with_a_code_and_leaves_no_run(shared, tool, arguments, words):
    before = shared("get_runtime_status")["recent_runs"]
    with pytest.raises(Refused, match=words):
        shared(tool, **arguments)
    assert shared("get_runtime_status")["recent_runs"] == before


def test_run_task_returns_at_once_and_holds_the_only_slot(shared):
    record = shared.run("self.sleep(600)", wait=0)
    assert record["state"] in ("queued", "running")
    assert len(record["source_sha256"]) == 64
    for tool, arguments in [("run_task", {"file_path": "attempt.py"}), ("reload_tasks", {})]:
        with pytest.raises(Refused, match=f"busy: Run {record['run_id']}"):
            shared(tool, **arguments)
    until(lambda: shared("get_run_status", run_id=record["run_id"], wait=0.2)["state"] == "running")
    stopped = shared("stop_task", run_id=record["run_id"], wait=50)
    assert (stopped["state"], stopped["forced"]) == ("cancelled", False)
    assert shared("stop_task", run_id=record["run_id"]) == stopped


def test_a_stopping_run_keeps_the_slot_until_its_cleanup_ends(shared):
    gate = shared.project.root / "gate"
    record = shared.begin(
        on_destroy="while not Path('gate').exists(): self.sleep(0.01)\nprint('cleaned')"
    )
    assert shared("stop_task", run_id=record["run_id"])["state"] == "stopping"
    with pytest.raises(Refused, match="is stopping"):
        shared("run_task", file_path="attempt.py")
    gate.touch()
    record = shared.finish(record)
    assert record["state"] == "cancelled" and "cleaned" in log_of(record)


@pytest.mark.parametrize("call", ["wait_until(lambda: False)", "next_frame()"])
def test_except_exception_does_not_swallow_a_cancellation(shared, call):
    record = shared.begin(f"while True:\n    try: self.{call}\n    except Exception: pass")
    assert shared("stop_task", run_id=record["run_id"], wait=50)["forced"] is False


def test_a_task_that_needs_a_display_is_told_how_to_get_one(shared):
    if os.name == "nt":
        pytest.skip("Windows always has a desktop")
    assert "private_display" in shared.run("self.frame")["error"]
    with pytest.raises(Refused, match="no_display"):
        shared("screenshot")


def test_repeat_gives_the_pass_rate_and_each_failure(shared):
    shared.project.write("turns.py", "seen = []")
    body = "import turns\nturns.seen.append(1)\nassert len(turns.seen) % 2, 'even'"
    record = shared.run(body, reset_to_start="print('@reset')", arguments={"repeat": 5})
    assert (record["state"], record["repeat"]["passed"], record["repeat"]["pass_rate"]) == (
        "failed",
        3,
        0.6,
    )
    assert [each["attempt"] for each in record["repeat"]["failed"]] == [2, 4]
    assert len(record["repeat"]["seconds"]) == len(hooks_called(record)) == 5
    assert record["error"].startswith("2 of 5 attempts failed")


def test_a_long_wait_sends_progress(shared):
    shared.project.write("slow.py", task_source("self.sleep(2.6)"))
    reports = []

    async def note(progress, total, message):
        reports.append(message)

    arguments = {"file_path": "slow.py", "wait": 5000}
    result = shared.connection.portal.call(
        shared.connection.client.call_tool, "run_task", arguments, None, note
    )
    assert result.structured_content["state"] == "succeeded"
    assert reports


def test_task_code_can_make_a_task_that_is_not_registered(shared):
    other = "class Other(BaseTask):\n    default_config = {'N': 2}\n    def run(self): return self.config['N']"
    body = "other = Other(self.executor)\nother.after_init()\nreturn other.run()"
    assert shared.result(body, top=other) == 2


def test_a_constructor_may_be_annotated_with_a_name_that_only_a_type_checker_imports(offline):
    class Task(BaseTask):
        def __init__(self, executor: OnlyForTheChecker, app):  # noqa: F821
            super().__init__(executor, app)

    assert isinstance(construct(Task, offline().executor), Task)
