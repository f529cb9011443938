"""What real Windows does and Wine does not. Where it is faked, the fake follows the source named."""

import contextlib
import ctypes
import itertools
import os
import subprocess
import sys
import time
import types
from pathlib import Path

import numpy as np
import pytest

from ok_protocol.held_inputs import HeldInputs
from ok_protocol.settings import Target
from ok_worker.box import Box
from ok_worker.devices.device import DeviceOptions
from ok_worker.devices.registry import open_device
from ok_worker.errors import CaptureException, DisplayError, InputError
from ok_worker.selftest.probe import FIELD, SIZE, ProbeWindow
from support.desktop import TARGET_APP, App, until
from support.runtime import alive

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="Windows")
if sys.platform == "win32":
    import psutil
    import win32api
    import win32gui
    import win32ts

    from ok_supervisor.system import windows as native
    from ok_supervisor.system.children import Child
    from ok_worker.devices.screen import ScreenGrabber
    from ok_worker.devices.windows import ime, sendinput, system
    from ok_worker.devices.windows.window_copier import WindowCopier

GREEN = [0x40, 0x80, 0x20]


@pytest.fixture(scope="module")
def probe():
    with contextlib.closing(ProbeWindow()) as probe:
        probe.handle = win32gui.FindWindow(None, probe.title)
        yield probe


@pytest.fixture
def aim(probe, tmp_path):
    probe.ask(clear=True)
    with contextlib.ExitStack() as stack:

        def aim(**target):
            options = DeviceOptions(HeldInputs(tmp_path))
            device = open_device(Target(**{"title": probe.title} | target), options)
            stack.callback(device.close), stack.callback(device.release_all)
            return device

        yield aim


def in_the_field(device):
    device.move(*FIELD.center()), device.button("left", True), device.button("left", False)
    return device


def calling(monkeypatch, classes):
    """Have windows seem to be of other classes."""
    real = win32gui.GetClassName
    monkeypatch.setattr(
        win32gui, "GetClassName", lambda handle: classes.get(handle) or real(handle)
    )


def test_characters_are_paced_and_long_text_is_pasted(aim, probe, monkeypatch):
    """Windows 11's Notepad garbles characters under 20 ms apart: rustdesk #15243."""
    times, real = [], sendinput.character
    monkeypatch.setattr(
        sendinput, "character", lambda c: (times.append(time.perf_counter()), real(c))
    )
    device = in_the_field(aim())
    with device.clipboard().set_temporarily("a person's own"):
        device.type_text("short"), device.type_text("long " * 50)
        assert device.clipboard().read() == "a person's own"
    until(lambda: probe.ask()["text"] == "short" + "long " * 50)
    assert len(times) == 5 and min(b - a for a, b in itertools.pairwise(times)) > 0.02


def test_a_black_screen_passes_to_the_next_method(aim, monkeypatch):
    """GDI gives black for full-screen DirectX: python-mss #28."""
    black = lambda self, place: np.zeros((place.height, place.width, 3), np.uint8)
    monkeypatch.setattr(ScreenGrabber, "grab", black)
    assert aim().capture().pixels[60, 200].tolist() == GREEN
    monkeypatch.setattr(WindowCopier, "copy", lambda *_, **__: None)
    assert not aim(capture_method="mss").capture().pixels.any()


def test_a_covered_window_is_raised_and_a_buried_chromium_is_not_believed(
    aim, probe, display, monkeypatch
):
    """It stops drawing: Chromium's windows_native_window_occlusion_tracking.md."""
    with contextlib.closing(App(display, geometry="600x400+10+10")) as cover:
        cover("root.lift(), root.focus_force()")
        behind = aim(interaction="PostMessage")
        until(lambda: behind.attach() and behind._survey().buried)
        with monkeypatch.context() as patch:
            white = lambda self, window, place, **_: np.full(
                (place.height, place.width, 3), 255, np.uint8
            )
            patch.setattr(WindowCopier, "copy", white)
            with pytest.raises(CaptureException, match="None of these gave a picture"):
                behind.capture()
        calling(monkeypatch, {probe.handle: "Chrome_WidgetWin_1"})
        with pytest.raises(CaptureException, match="stops drawing"):
            behind.capture()
        in_front = aim()
        until(lambda: in_front.capture().pixels[60, 200].tolist() == GREEN)
        assert not in_front._survey().cover


def test_graphics_capture_gives_the_client_area_and_any_failure_passes_on(aim, probe, monkeypatch):
    """Frames come by callback, with the border, in memory that is reused: windows-capture 2.0.1."""
    sessions = []

    class WindowsCapture:
        def __init__(self, cursor_capture=True, draw_border=None, window_hwnd=None):
            assert not cursor_capture
            if draw_border is False and sys.getwindowsversion().build < 22000:
                raise Exception("Toggling the capture border is not supported")
            self.window, self.ended = window_hwnd, False
            sessions.append(self)

        def start_free_threaded(self):
            outer, client = system.visible_place(self.window), system.client_place(self.window)
            memory = np.full((outer.height, outer.width, 4), 9, np.uint8)
            client.copy(-outer.x, -outer.y).crop_frame(memory)[:] = (
                np.arange(SIZE[0])[:, None] % 200
            )
            self.frame_handler(types.SimpleNamespace(frame_buffer=memory), None)
            memory[:] = 0
            return types.SimpleNamespace(is_finished=lambda: self.ended, stop=lambda: None)

    monkeypatch.setitem(
        sys.modules, "windows_capture", types.SimpleNamespace(WindowsCapture=WindowsCapture)
    )
    device = aim(capture_method="WGC")
    assert device.capture().pixels[0, :3, 0].tolist() == [0, 1, 2]
    sessions[0].ended = True
    assert device.capture().pixels[60, 200].tolist() == GREEN
    assert "Graphics Capture failed" in device.describe()["passed over"] and len(sessions) == 1


def test_a_stretched_window_is_copied_at_its_own_size_and_scaled(probe, monkeypatch):
    """A window that is not DPI aware draws at 96 DPI: "High DPI Desktop Application Development"."""
    outer, client = system.window_place(probe.handle), system.client_place(probe.handle)
    inside = client.copy(-outer.x, -outer.y)
    monkeypatch.setattr(system, "stretch_of", lambda handle: 1.5)
    monkeypatch.setattr(system, "window_place", lambda handle: Box(0, 0, 900, 900))
    with contextlib.closing(WindowCopier()) as copier:
        pixels = copier.copy(
            probe.handle, Box(*(1.5 * n for n in inside.bbox)), ask_it_to_draw=False
        )
    assert pixels.shape[:2] == (300, 480)
    assert pixels[12, 12].tolist() == [255] * 3 and pixels[18, 18].tolist() == GREEN


def test_a_store_app_is_known_by_the_program_inside_its_frame(probe, monkeypatch):
    """Its top-level window is ApplicationFrameHost.exe's."""
    desktop = win32gui.GetDesktopWindow()
    own = system.describe(probe.handle).exe
    calling(monkeypatch, {desktop: "ApplicationFrameWindow"})
    inner = lambda parent, after, kind, title: probe.handle * (kind == "Windows.UI.Core.CoreWindow")
    monkeypatch.setattr(win32gui, "FindWindowEx", inner)
    assert system.describe(desktop).exe == own != ""


@pytest.mark.parametrize("obeys", [True, False])
def test_an_open_ime_is_closed_for_keys_and_opened_again(aim, probe, monkeypatch, obeys):
    """IMC_SETOPENSTATUS closes it, though not Sogou's: PowerToys #30976."""
    state = [1]

    def control(window, command, value=0):
        state[0] = value if command == 6 and obeys else state[0]
        return state[0]

    device, real = in_the_field(aim()), system.layout_of
    monkeypatch.setattr(ime, "_control", control)
    monkeypatch.setattr(ime, "_LANGUAGES", [real(probe.handle) & 0x3FF])
    assert device.describe()["IME"] == "open"
    with contextlib.nullcontext() if obeys else pytest.raises(InputError, match="English keyboard"):
        device.key("w", True)
        assert state == [0]
    device.release_all()
    assert state == [1]
    until(lambda: bool(probe.ask()["keys"]) == obeys)


def test_a_game_may_confine_the_pointer_and_the_mouse_can_move_by_an_amount(aim, probe):
    device = in_the_field(aim())
    client = system.client_place(probe.handle)
    try:
        win32api.ClipCursor((client.x + 50, client.y + 50, client.x + 52, client.y + 52))
        device.move(200, 20)
        win32api.ClipCursor((900, 700, 902, 702))  # someone else's doing
        with pytest.raises(InputError, match="would not go"):
            device.move(200, 20)
    finally:
        ctypes.windll.user32.ClipCursor(None)
    device.move(100, 50), device.move_by(3, 0)
    assert device.pointer()[0] > 100


def test_a_ghost_is_waited_out(aim, probe, display, monkeypatch):
    """It stands in for a window that takes no messages: the remarks of GetMessage."""
    with contextlib.closing(
        App(display, title=f"{probe.title} (Not Responding)", geometry="99x99+70+70")
    ) as ghost:
        ghost("root.lift(), root.focus_force()")
        calling(monkeypatch, {win32gui.FindWindow(None, ghost.title): "Ghost"})
        device, until_then = aim(title=__import__("re").compile(probe.title), interaction="PostMessage"), time.monotonic() + 1.5  # fmt: skip
        monkeypatch.setattr(
            system.user32, "IsHungAppWindow", lambda _: time.monotonic() < until_then
        )
        with device.undisturbed(), pytest.raises(CaptureException, match="not responding"):
            device.capture()
        assert device.capture().client == SIZE and time.monotonic() > until_then


def test_a_disconnected_session_is_named(aim, monkeypatch):
    """OpenInputDesktop still succeeds in one: its remarks."""
    monkeypatch.setattr(win32ts, "WTSQuerySessionInformation", lambda *_: win32ts.WTSDisconnected)
    system._is_disconnected.cache_clear()
    with pytest.raises(DisplayError, match="disconnected"):
        aim().capture()
    system._is_disconnected.cache_clear()


def test_for_the_whole_screen_keys_follow_the_layout_of_the_window_in_front(
    aim, probe, monkeypatch
):
    in_the_field(aim())
    asked, real = [], system.layout_of
    monkeypatch.setattr(system, "layout_of", lambda handle: asked.append(handle) or real(handle))
    aim(title=None)._key_switches("a")
    assert asked == [probe.handle]


def test_an_application_outlives_a_job_that_ends_its_members(tmp_path):
    launcher = """
import os, sys, time
from pathlib import Path
from ok_supervisor.system import native
with open("out", "wb") as out:
    native.start_application([sys.executable, "-c", "import os, time; print(os.getpid(), flush=True); time.sleep(60)"], Path.cwd(), dict(os.environ), out.fileno(), Path("status"))
time.sleep(60)"""
    client = Child([sys.executable, "-c", launcher], cwd=tmp_path, stdin=subprocess.DEVNULL)
    out = tmp_path / "out"
    application = psutil.Process(int(until(lambda: out.exists() and out.read_text().strip(), 60)))
    client.kill(), client.process.wait(), time.sleep(0.3)
    assert alive(application)
    application.kill()


def test_how_each_kind_of_application_is_started(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(native, "start_detached", lambda *arguments: started.append(arguments))
    for command in (
        [os.environ["COMSPEC"]],
        [sys.executable, TARGET_APP],
        ["steam://run/1"],
        ["explorer.exe", "C:\\"],
    ):
        native.start_application(command, tmp_path, {}, 1, tmp_path / "status")
    console, script, url, explorer = started
    assert (
        console[1] == Path(os.environ["COMSPEC"]).parent and not console[3]
    )  # a window of its own
    assert script[1] == tmp_path and script[3]
    assert (
        "startfile" in url[0][4] and url[0][5] == "steam://run/1" and "startfile" in explorer[0][4]
    )


def test_the_pc_is_kept_awake_and_a_closing_console_waits(monkeypatch):
    set_state = ctypes.windll.kernel32.SetThreadExecutionState
    native.keep_awake(True)
    assert set_state(ctypes.c_uint32(0x80000000)) & 3 == 3
    calls = []
    monkeypatch.setattr(
        win32api, "SetConsoleCtrlHandler", lambda handler, add: calls.append(handler)
    )
    monkeypatch.setattr(time, "sleep", lambda seconds: calls.append("waits"))
    native.on_console_close(lambda: calls.append("ends"))
    calls[0](0), calls[0](2)  # Ctrl-C, which the signal handles, and then the close button
    assert calls[1:] == ["ends", "waits"]
    assert {"TMP", "PATH"} <= native.desktop_environment().keys()


@pytest.mark.parametrize(("script", "last"), [("demo", "ok demo"), ("test", "pytest -q -k x")])
def test_the_scripts_run_uv_in_the_checkout_and_stop_at_a_failure(tmp_path, script, last):
    log, root = tmp_path / "calls", Path(__file__).parents[3]
    for code in (0, 3):
        fails = f'if "%1"=="run" exit /b {code}'
        (tmp_path / "uv.cmd").write_text(f'@echo %* in %CD%>>"{log}"\n@{fails}\n@exit /b 0\n')
        command = ["cmd", "/c", str(root / "scripts" / f"{script}.cmd"), "-k", "x"]
        environment = os.environ | {"PATH": f"{tmp_path};{os.environ['PATH']}"}
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL)
        assert bool(done.returncode) == bool(code)
        calls = log.read_text().splitlines()
        assert len(calls) == 2 if code else f"{last} in {root}" in calls[-1]
        log.unlink()
