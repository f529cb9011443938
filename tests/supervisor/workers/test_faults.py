"""Nothing that a task does costs the connection, the evidence or the keyboard."""

import contextlib
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from support import TESTS
from support.desktop import TARGET_APP, WINDOWS, App, Display, until
from support.runtime import Connection, Refused, alive, log_of, served_app, task_source

# Wine forgets synthetic keys when the pointer enters a window, so the pointer goes first.
HOLD = f"""self.frame
self.mouse_down(50, 50)
self.sleep({0.2 * WINDOWS})
self.send_key_down('f9')
print('so far', end='')
"""
TOP = "import ctypes, faulthandler, re, subprocess, threading"
HOLD_THE_GIL = "sum(range(10**14))"
SLEEPER = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)']{})"
LIMITS = {"stop_grace": 2 if WINDOWS else 0.7, "cleanup_grace": 2 if WINDOWS else 1.5}


@pytest.fixture(scope="module")
def server(tmp_path_factory, display):
    with served_app(tmp_path_factory.mktemp("faults") / "故障 p", display, LIMITS) as (server, _):
        yield server


@pytest.fixture(autouse=True)
def free_slot(server):
    """So that one failure does not make every later test busy."""
    yield
    if active := server("get_runtime_status")["active_run"]:
        server("stop_task", run_id=active["run_id"], wait=50)


def assert_recovered(server, display, record, state, cause):
    assert (record["state"], cause in (record["error"] or "")) == (state, True), record
    assert display.held() == []
    assert "so far" in log_of(record)
    assert json.loads(Path(record["status_path"]).read_bytes()) == record
    assert server.result("self.click(20, 20)\nreturn self.width") == 480


def hang(server, display, body, **parts):
    record = server.begin(HOLD + body, top=TOP, **parts)
    until(lambda: "so far" in log_of(record))
    assert len(display.held()) >= 2
    return record


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "time.sleep(600)",
        HOLD_THE_GIL,
        "while True:\n    try: self.sleep(600)\n    except BaseException: time.sleep(600)",
    ],
    ids=["busy loop", "blocking sleep", "GIL held", "swallowed cancellation"],
)
def test_a_stuck_task_is_killed_after_the_grace_period(server, display, body):
    record = server("stop_task", run_id=hang(server, display, body)["run_id"], wait=50)
    assert record["forced"] is True
    assert "attempt.py" in log_of(record) and "most recent call first" in log_of(record)
    assert record["failure"]["source"] in body
    assert Path(record["failure"]["frame"]).exists()
    assert_recovered(server, display, record, "cancelled", "did not stop within")


@pytest.mark.parametrize(
    ("body", "state", "cause"),
    [
        ("return", "succeeded", ""),
        ("raise ValueError('mine')", "failed", "ValueError: mine"),
        ("os._exit(7)", "failed", "exited with code 7"),
        ("faulthandler._sigsegv()", "failed", "exited with code 3" if WINDOWS else "SIGSEGV"),
        ("sys.exit(0)", "failed", "SystemExit"),
        ("raise KeyboardInterrupt", "failed", "KeyboardInterrupt"),
        ("input('your name?')", "failed", "no keyboard to read"),
        ("sys.stdout.close(); os.close(1); sys.stderr = None", "succeeded", ""),
        ("def down(): down()\ndown()", "failed", "RecursionError"),
    ],
)
def test_every_ending_releases_the_keys(server, display, body, state, cause):
    record = server.run(HOLD + body, top=TOP)
    assert record["forced"] is False
    assert_recovered(server, display, record, state, cause)
    assert "again" in log_of(server.run("print('again')"))


def test_a_crash_names_the_line(server):
    record = server.run("ctypes.string_at(0) if os.name != 'nt' else os.abort()", top=TOP)
    assert "ctypes.string_at(0)" in record["failure"]["source"]


def test_a_cancelled_task_lets_go(server, display):
    record = server("stop_task", run_id=hang(server, display, "self.sleep(600)")["run_id"], wait=50)
    assert record["forced"] is False
    assert_recovered(server, display, record, "cancelled", "Stopped on request")


@pytest.mark.same_everywhere
def test_cleanup_gets_its_own_grace(server, display):
    seconds = (LIMITS["stop_grace"] + LIMITS["cleanup_grace"]) / 2 - 0.2
    record = hang(
        server, display, "self.sleep(600)", on_destroy=f"time.sleep({seconds})\nprint('cleaned')"
    )
    record = server("stop_task", run_id=record["run_id"], wait=50)
    assert record["forced"] is False and "cleaned" in log_of(record)


@pytest.mark.parametrize("stopped", [True, False])
@pytest.mark.same_everywhere
def test_a_hung_cleanup_is_killed(server, display, stopped):
    if stopped:
        record = hang(server, display, "self.sleep(600)", on_destroy="time.sleep(600)")
        record = server("stop_task", run_id=record["run_id"], wait=50)
    else:
        record = server.run(HOLD, on_destroy="time.sleep(600)")
    assert (record["forced"], record["phase"]) == (True, "cleanup")
    assert_recovered(
        server, display, record, "cancelled" if stopped else "failed", "worker.cleanup_grace"
    )


@pytest.mark.same_everywhere
def test_a_hung_cleanup_does_not_hide_why_the_run_failed(server):
    record = server.run("raise ValueError('real')", on_destroy="time.sleep(600)")
    assert (record["error"], record["phase"], record["forced"]) == (
        "ValueError: real",
        "running",
        True,
    )
    assert "real" in record["failure"]["source"] and "cleanup_grace" in record["notes"][0]


@pytest.mark.same_everywhere
def test_text_that_is_not_unicode_can_be_logged_and_noted(server):
    record = server.run("self.log_info('\\udc80', notify=True)\nself.executor.note('\\udc80')")
    assert (record["state"], record["notes"]) == ("succeeded", ["\\udc80"])


@pytest.mark.skipif(WINDOWS, reason="a private display")
def test_a_fault_in_a_query_does_not_end_the_supervisor(project):
    project.environment["PATH"] = str(project.write("bin/Xvfb", "not a program").parent)
    (project.root / "bin/Xvfb").chmod(0o755)
    project.configure(windows={"private_display": True})
    server = project.serve()
    with pytest.raises(Refused, match=r"internal.*Exec format error"):
        server("screenshot")
    assert server("list_tasks") == []


@pytest.mark.parametrize(
    ("body", "forced"), [("self.sleep(600)", False), ("while True: pass", True)]
)
@pytest.mark.same_everywhere
def test_a_timeout_fails_the_run(server, display, body, forced):
    record = server.run(HOLD + body, arguments={"timeout": 1.5})
    assert record["forced"] is forced
    assert_recovered(server, display, record, "failed", "pass a larger timeout")


@pytest.mark.same_everywhere
def test_silence_fails_the_run_and_a_long_sleep_does_not(project):
    project.configure(worker={"stall_timeout": 1, "stop_grace": 0.2})
    server = project.serve()
    assert server.result("self.sleep(1.8)\nreturn 1") == 1
    record = server.run("time.sleep(600)")
    assert (record["state"], record["forced"]) == ("failed", True)
    assert "raise worker.stall_timeout" in record["error"]


PHASES = {
    "loading": "post_init",
    "resetting": "reset_to_start",
    "verifying_start": "verify_start_state",
    "running": "run",
    "cleanup": "on_destroy",
}


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("blow", ["kill", "suspend"])
@pytest.mark.same_everywhere
def test_the_worker_is_killed_or_suspended_in_each_phase(server, display, phase, blow):
    worker = psutil.Process(server.result("return os.getpid()"))
    record = server.begin(**{"run": "pass", PHASES[phase]: HOLD + "self.sleep(600)"}, when=phase)
    until(lambda: "so far" in log_of(record))
    getattr(worker, blow)()
    if blow == "kill":
        record = server.finish(record)
        assert_recovered(server, display, record, "failed", "The worker")
    else:
        record = server("stop_task", run_id=record["run_id"], wait=50)
        assert_recovered(server, display, record, "cancelled", "was killed")
    assert record["phase"] == phase and not alive(worker)


@pytest.mark.parametrize("blow", ["kill", "suspend"])
@pytest.mark.same_everywhere
def test_the_worker_is_killed_or_suspended_while_preparing_or_reloading(project, display, blow):
    project.environment |= display.environment
    project.write("src/slow.py", task_source(name="Slow"))
    project.configure(
        windows={"title": "never opens"},
        start_timeout=600,
        worker=LIMITS,
        onetime_tasks=[["src.slow", "Slow"]],
    )
    server = project.serve()
    for phase in ("preparing", "reloading"):
        server("list_tasks")
        worker = psutil.Process(server.worker_pid)
        if phase == "preparing":
            record = server.begin(when=phase)
        else:
            project.write("src/slow.py", "import time, os\nos.remove(__file__)\ntime.sleep(600)")
            record = server("reload_tasks")
            until(lambda: not (project.root / "src/slow.py").exists())
        getattr(worker, blow)()
        record = (
            server.finish(record)
            if blow == "kill"
            else server("stop_task", run_id=record["run_id"], wait=50)
        )
        assert (record["state"], record["phase"]) == (
            "failed" if blow == "kill" else "cancelled",
            phase,
        )
    assert server("reload_tasks", task_ids=[], wait=50)["state"] == "succeeded"


@pytest.mark.parametrize("blow", ["kill", "suspend"])
@pytest.mark.parametrize("victims", ["the idle worker", "it and the spare"])
@pytest.mark.same_everywhere
def test_a_worker_that_is_lost_between_runs_costs_nothing(server, blow, victims):
    worker = server.result("return os.getpid()")
    until(lambda: len(server.descendants()) >= 2)
    for process in server.descendants():
        if process.pid == worker or victims == "it and the spare":
            with contextlib.suppress(psutil.NoSuchProcess):  # a console host goes with its worker
                getattr(process, blow)()
    assert server.result("return os.getpid()") != worker


def test_a_screenshot_comes_from_the_last_frame_while_the_worker_is_frozen(server, display):
    record = hang(server, display, HOLD_THE_GIL)
    assert server("screenshot")["cached"] is True
    server("stop_task", run_id=record["run_id"], wait=50)
    worker = psutil.Process(server.result("self.frame\nreturn os.getpid()"))
    worker.suspend()
    shot = server("screenshot")
    assert (shot["cached"], shot["width"]) == (True, 480) and alive(worker)


def test_what_a_task_started_is_killed_with_it(server, display):
    starts = [SLEEPER.format(""), SLEEPER.format(", start_new_session=True")]
    record = hang(
        server,
        display,
        f"Path('pids').write_text(str([{starts[0]}.pid, {starts[1]}.pid]))\nwhile True: pass",
    )
    pids = json.loads(
        until(lambda: (path := server.project.root / "pids").exists() and path.read_text())
    )
    children = [psutil.Process(pid) for pid in pids]
    server("stop_task", run_id=record["run_id"], wait=50)
    until(lambda: not any(map(alive, children)), 5)


def test_a_leftover_child_holds_up_nothing_and_ends_with_its_worker(server, display):
    record = server.run(HOLD + f"return {SLEEPER.format('')}.pid", top=TOP)
    child = psutil.Process(record["result"])
    assert_recovered(server, display, record, "succeeded", "")
    server.run("os._exit(1)")
    until(lambda: not alive(child), 5)


def test_a_leftover_thread_sends_no_input_and_does_not_meet_the_next_run(server, display):
    body = """
def pester():
    while True:
        try: self.send_key_down('a')
        except __import__("ok").InputError: time.sleep(0.01)
threading.Thread(target=pester, name='pest').start()
return os.getpid()"""
    record = server.run(HOLD + body, top=TOP)
    assert "'pest'" in record["notes"][0]
    assert_recovered(server, display, record, "succeeded", "")
    assert not alive(record["result"])


def test_a_changed_working_directory_is_put_back(server, display):
    record = server.run(HOLD + "os.chdir('..')\nself.send_key('a')")
    assert_recovered(server, display, record, "succeeded", "")
    assert server.result("return os.getcwd()") == str(server.project.root)


@pytest.mark.parametrize("write", ["print(line)", "os.write(1, line.encode())"])
def test_a_flood_is_capped_and_keeps_both_ends(server, display, write):
    megabytes = 40 if WINDOWS else 1000
    body = f"line = 'x' * 100_000\nfor _ in range({megabytes * 10}): {write}\nraise ValueError('the end')"
    record = server.run(HOLD + body)
    assert Path(record["log_path"]).stat().st_size <= 10 << 20
    assert "capped" in log_of(record) and "capped" in record["notes"][0]
    assert "the end" in log_of(record)[-2000:]
    assert psutil.Process(server.pid).memory_info().rss < 400 << 20
    assert_recovered(server, display, record, "failed", "the end")


@pytest.mark.parametrize(
    ("value", "check"),
    [
        ("'x' * 100_000_000", lambda r: r["truncated"] and Path(r["path"]).stat().st_size > 10**8),
        ("list(range(50_000))", lambda r: json.loads(Path(r["path"]).read_bytes())[-1] == 49_999),
        (
            "{'lock': threading.Lock(), 'nan': float('nan')}",
            lambda r: "lock" in r["lock"] and r["nan"] is None,
        ),
        ("(loop := [], loop.append(loop))[0]", lambda r: "..." in r),
        ("iter(int, 1)", lambda r: "iterator" in r),
        ("[iter(int, 1)]", lambda r: "iterator" in str(r)),
        ("'\\udc80'", lambda r: r == "?"),
        ("eval('[' * 150 + ']' * 150)", lambda r: r["truncated"]),
        ("self.frame", lambda r: "array" in r),
        ("self.box_of_screen(0, 0, name='all')", lambda r: r["bbox"] == [0, 0, 480, 320]),
    ],
    ids=range(10),
)
@pytest.mark.same_everywhere
def test_any_return_value_gives_a_small_valid_record(server, display, value, check):
    record = server.run(HOLD + f"return {value}", top=TOP)
    assert check(record["result"]) and len(json.dumps(record)) < 30_000
    assert_recovered(server, display, record, "succeeded", "")


@pytest.mark.skipif(WINDOWS, reason="mounts a small file system")
def test_a_full_disk(project, display, app):
    logs = project.root / "logs"
    logs.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2m", "small", logs], check=False
    ).returncode:
        pytest.skip("mounting needs root")
    try:
        project.environment |= display.environment
        project.configure(windows={"title": app.title})
        server = project.serve()
        logged = (
            "while b'so far' not in next(Path('logs/mcp').glob('*/run.log')).read_bytes(): pass\n"
        )
        fill = (
            logged + "try: Path('logs/ballast').write_bytes(bytes(9 << 20))\nexcept OSError: pass\n"
        )
        record = server.run(
            HOLD + fill + "print('y' * 20000)\nself.send_key_down('a')\nos._exit(5)"
        )
        assert "code 5" in record["error"] and "incomplete" in record["notes"][0]
        assert display.held() == [] and server.finish(record) == record
        with pytest.raises(Refused, match=r"storage: .*No space left"):
            server.run()
        (logs / "ballast").unlink()
        assert server.result("return 1") == 1
        assert_recovered(server, display, record, "failed", "code 5")
    finally:
        project.close()
        subprocess.run(["umount", "--lazy", logs], check=True)


@pytest.mark.same_everywhere
def test_the_target_closes_during_a_click_loop(on_screen, display, app):
    with contextlib.closing(App(display)) as bystander:
        app("root.lift()")
        server = on_screen.serve()
        record = server.begin(
            HOLD + "self.mouse_up()\nwhile True: self.click(50, 50, after_sleep=0.2)"
        )
        until(lambda: len(app.events("release")) > 2)
        app.close()
        record = server.finish(record)
        assert bystander.events("press") == []
    with contextlib.closing(App(display, app.title)):
        assert_recovered(server, display, record, "failed", "was closed")


@pytest.mark.skipif(WINDOWS, reason="X11")
def test_a_private_display_that_dies_is_started_again(project):
    launch = [sys.executable, TARGET_APP, "mine"]
    project.configure(windows={"title": "mine", "launch": launch, "private_display": True})
    server = project.serve()
    for during_a_run in (True, False):
        record = (
            server.begin(HOLD + "while True: self.next_frame()") if during_a_run else server.run()
        )
        xvfb = next(p for p in server.descendants() if p.name() == "Xvfb" and alive(p))
        xvfb.terminate()
        until(lambda xvfb=xvfb: not alive(xvfb))
        if during_a_run:
            record = server.finish(record)
            assert record["state"] == "failed" and "is gone" in record["error"]
        assert server.result("self.click(5, 5)\nreturn self.width") == 480


@pytest.mark.skipif(WINDOWS, reason="X11")
def test_the_users_display_goes_away(project):
    display = Display()
    project.environment |= display.environment
    server = project.serve()
    record = server.begin("self.send_key_down('a')\nwhile True: self.next_frame()")
    until(display.held)
    display.close()
    assert "is gone" in server.finish(record)["error"]
    assert server.result("return 1") == 1


def test_a_client_that_hangs_up_mid_call_stops_its_run_and_nothing_else(server):
    server.project.write(
        "attempt.py", task_source("while not Path('go').exists(): self.sleep(0.01)\nreturn 5")
    )
    code = f"""
from support.runtime import Connection
Connection.to({server.record!r})("run_task", file_path="attempt.py", wait=50)"""
    client = subprocess.Popen([sys.executable, "-c", code], cwd=TESTS)
    active = until(lambda: server("get_runtime_status")["active_run"], 60)
    client.kill()
    client.wait()
    assert server.finish(active)["state"] == "cancelled"
    (server.project.root / "go").touch()
    assert server("run_task", file_path="attempt.py", wait=50)["result"] == 5


def test_of_twenty_clients_exactly_one_gets_the_slot(server):
    server.project.write("attempt.py", task_source("self.sleep(600)"))
    clients = [Connection.to(server.record) for _ in range(20)]
    with ThreadPoolExecutor(20) as pool:
        results = list(
            pool.map(lambda client: client.raw("run_task", file_path="attempt.py"), clients)
        )
    for client in clients:
        client.close()
    (winner,) = [result.structured_content["run_id"] for result in results if not result.is_error]
    assert all(winner in result.content[0].text for result in results)
    server("stop_task", run_id=winner, wait=50)


def test_a_killed_supervisor_takes_its_workers_and_the_next_one_tidies_up(on_screen, display, app):
    server = on_screen.serve()
    earlier = server.run("return 1")
    record = hang(server, display, HOLD_THE_GIL)
    workers = until(lambda: len(found := server.descendants()) >= 2 and found)
    server.kill()
    until(lambda: not any(map(alive, workers)), 2)
    server = on_screen.serve()
    assert server.finish(earlier) == earlier
    assert_recovered(server, display, server.finish(record), "failed", "supervisor ended")


def test_exit_process_replaces_the_worker_and_keeps_the_rest(server):
    worker = server.result("return os.getpid()")
    answer = server("exit_process", reason="why not")
    assert answer == {"state": "exiting", "pid": worker, "reason": "why not"}
    assert server.result("return os.getpid()") != worker and not alive(worker)


@pytest.mark.parametrize(("body", "forced"), [("self.sleep(600)", False), (HOLD_THE_GIL, True)])
@pytest.mark.same_everywhere
def test_exit_process_during_a_run(server, display, body, forced):
    record = hang(server, display, body, on_destroy="time.sleep(0.3)\nprint('cleaned')")
    began, answer = time.monotonic(), server("exit_process", reason="first")
    assert server("exit_process", reason="second") == answer
    assert server.result("return os.getpid()") != answer["pid"]  # it waited, and was not refused
    assert time.monotonic() - began >= 5 or not forced
    record = server.finish(record)
    assert (record["forced"], "cleaned" in log_of(record)) == (forced, not forced)
    assert_recovered(server, display, record, "cancelled", "exit_process: first")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("import nowhere", r"(?s)bad_config: .*config.py.*line 3.*No module named 'nowhere'"),
        ("config = {'worker': {'stop_grace': 'soon'}}", "worker.stop_grace"),
        ("import os; print('dying'); os._exit(9)", "exited with code 9"),
    ],
)
@pytest.mark.same_everywhere
def test_a_worker_that_cannot_boot_does_not_loop_and_works_after_the_fix(project, config, words):
    project.write("src/config.py", f"with open('boots', 'a') as f:\n    f.write('x')\n{config}")
    server = project.serve()
    with pytest.raises(Refused, match=words):
        server("list_tasks")
    assert server.run()["state"] == "failed"
    time.sleep(1)
    assert (project.root / "boots").read_text() == "xxx"  # at the start, and once for each call
    assert server("get_runtime_status")["worker_error"]
    project.configure()
    assert server.result("return 1") == 1


@pytest.mark.same_everywhere
def test_a_run_can_be_stopped_while_its_worker_boots(project):
    server = project.serve()
    project.write(
        "src/config.py",
        "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\nconfig = {}",
    )
    server("exit_process", reason="a slow boot")
    record = server.run("Path('ran').touch()", wait=0.3)
    assert record["state"] == "queued"
    assert server("stop_task", run_id=record["run_id"], wait=50)["state"] == "cancelled"
    (project.root / "go").touch()
    assert server.result("return Path('ran').exists() + 1") == 1
