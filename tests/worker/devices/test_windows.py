"""What only the Windows device does, against Notepad."""

import contextlib
import subprocess
import sys
import time

import psutil
import pytest

from ok_protocol.held_inputs import HeldInputs
from ok_protocol.settings import Target
from ok_worker.box import Box
from ok_worker.devices.device import DeviceOptions
from ok_worker.devices.registry import open_device
from ok_worker.errors import CaptureException, InputError
from ok_worker.selftest.probe import FIELD, ProbeWindow
from support.desktop import App, until

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="Windows")
if sys.platform == "win32":
    import win32api
    import win32gui

    from ok_worker.devices.windows import sendinput, system
    from ok_worker.devices.windows.window_copier import WindowCopier

TEXT = "Https://a/b@{}! é 中文 Привет 😀"


@pytest.fixture
def notepad():
    """Windows 11's is a store app, whose window belongs to another process than the one started."""
    assert not win32gui.FindWindow("Notepad", None), "Close your own Notepad first."
    process = subprocess.Popen(["notepad.exe"], stdin=subprocess.DEVNULL)
    handle = until(lambda: win32gui.FindWindow("Notepad", None))
    until(lambda: win32gui.IsWindowVisible(handle))
    owner = psutil.Process(system.pid_of(handle))
    yield handle
    owner.kill()
    process.wait()


@pytest.fixture
def probe():
    with contextlib.closing(ProbeWindow()) as probe:
        yield probe


@pytest.fixture
def aim(tmp_path):
    (tmp_path / "logs/runtime").mkdir(parents=True)
    return lambda **target: open_device(Target(**target), DeviceOptions(HeldInputs(tmp_path)))


def text_of(probe):
    return probe.ask()["text"]


def click(device, x, y):
    device.move(x, y)
    device.button("left", True)
    device.button("left", False)


def posting_to(aim, probe):
    device = aim(title=probe.title, interaction="PostMessage")
    click(device, *FIELD.center())
    return device


def test_a_task_types_mixed_scripts_and_saves_through_the_dialog(project, notepad):
    project.configure(windows={"exe": "notepad.exe", "hwnd_class": "Notepad"})
    saved = project.root / "笔记.txt"
    project.serve().result(
        f"""
        self.click(0.5, 0.5)
        self.input_text({TEXT!r} + "\\nsecond line")
        self.hotkey("ctrl", "s")
        self.expect_text("File name", time_out=40)
        self.send_key("home")
        self.send_key("shift+end")
        self.input_text({str(saved)!r})
        if encoding := self.find_text("ANSI Latin 1"):  # Wine's default
            self.click(encoding)
            self.click(self.expect_text(re.compile("UTF-8")))
        self.click(self.expect_text("Save", exact=True))
        self.expect_gone(text="File name")
        """,
        top="import re",
    )
    data = until(lambda: saved.exists() and saved.read_bytes())
    assert data.decode("utf-8-sig") == TEXT + "\r\nsecond line"


def test_posted_input_reaches_a_covered_window_and_leaves_the_user_alone(aim, probe, display):
    x, y, _, _ = win32gui.GetWindowRect(win32gui.FindWindow(None, probe.title))
    with contextlib.closing(App(display, geometry=f"400x300+{x + 20}+{y + 60}")) as user:
        user(
            "canvas.configure(background='#0000ff'), root.lift(), root.focus_force(), entry.focus_set()"
        )
        until(lambda: win32gui.GetWindowText(win32gui.GetForegroundWindow()) == user.title)
        before = win32api.GetCursorPos(), win32gui.GetForegroundWindow()
        device = posting_to(aim, probe)
        blank = device.capture()[0]
        device.type_text(f"{TEXT}x")
        for key, text in {
            "backspace": TEXT,
            "home": TEXT,
            "a": f"a{TEXT}",
            "@": f"a@{TEXT}",
        }.items():
            device.key(key, True)
            until(lambda text=text: text_of(probe) == text)
            device.key(key, False)
        frame = until(
            lambda: (found := device.capture()[0]).tobytes() != blank.tobytes() and [found]
        )[0]
        assert not (frame == [255, 0, 0]).all(axis=2)[100:].any()
        for modifier, key in [("ctrl", "s"), ("shift", "pagedown")]:
            device.key(modifier, True)
            with pytest.raises(InputError, match="chord"):
                device.key(key, True)
            device.release_all()
        assert (win32api.GetCursorPos(), win32gui.GetForegroundWindow()) == before
        assert user.events("press", "down") == []
        probe.ask(clear=True)
        time.sleep(0.1)
        click(device, 200, 50)
        until(lambda: probe.ask()["clicks"])
        assert probe.ask()["activations"]  # or a game would ignore it


def test_a_posted_click_moves_the_caret(aim, probe):
    device = posting_to(aim, probe)
    device.type_text("world")
    device.move(FIELD.x + 1, FIELD.y + 8)
    device.button("left", True)
    device.button("left", False)
    device.type_text("hello ")
    until(lambda: text_of(probe) == "hello world")


def test_a_posted_click_carries_a_held_shift(aim, probe):
    device = posting_to(aim, probe)
    device.type_text("selected")
    device.move(FIELD.x + 1, FIELD.y + 8)
    device.key("shift", True)
    device.button("left", True)
    device.button("left", False)
    device.key("shift", False)
    device.type_text("replaced")
    until(lambda: text_of(probe) == "replaced")


def test_a_method_that_gives_no_picture_passes_to_the_next(aim, notepad, monkeypatch):
    tried, real = [], WindowCopier.copy

    def black_when_asked_to_draw(*arguments, ask_it_to_draw):  # as with some games
        tried.append(ask_it_to_draw)
        return real(*arguments, ask_it_to_draw=False) * (not ask_it_to_draw)

    monkeypatch.setattr(WindowCopier, "copy", black_when_asked_to_draw)
    device = aim(hwnd_class="Notepad", capture_method=["WGC", "BitBlt_RenderFull", "BitBlt"])
    until(lambda: tried.clear() or device.capture()[0].mean() > 200)
    assert tried == [True, False]


def test_keys_carry_scan_codes_and_the_extended_flag(aim, app, monkeypatch):
    sent, real = [], sendinput.direct.SendInput

    def noting(count, events, size):
        sent.extend((e.ii.ki.wScan, e.ii.ki.dwFlags) for e in events if e.type == 1)
        return real(count, events, size)

    monkeypatch.setattr(sendinput.direct, "SendInput", noting)
    device = aim(title=app.title)
    for key in ("w", "pageup"):
        device.key(key, True)
        device.key(key, False)
    assert sent == [(0x11, 8), (0x11, 8 | 2), (0x49, 8 | 1), (0x49, 8 | 1 | 2)]


@pytest.mark.parametrize("screen", [Box(-1920, -300, 5760, 2460), Box(0, 0, 1366, 768)])
def test_every_pixel_of_any_virtual_desktop_can_be_reached(screen):
    for x in range(screen.x, screen.right):
        across, _ = sendinput.normalised(x, 0, screen)
        assert screen.x + across * screen.width // 65536 == x and 0 <= across < 65536


@pytest.mark.parametrize(
    ("question", "words"),
    [("outranks_us", "runs as administrator"), ("desktop_is_locked", "Unlock it")],
)
def test_an_elevated_target_and_a_locked_desktop_are_named(aim, app, monkeypatch, question, words):
    assert not system.desktop_is_locked() and not system.outranks_us(
        aim(title=app.title).attach().id
    )
    monkeypatch.setattr(system, question, lambda *_: True)  # neither can be had in a test
    with pytest.raises((InputError, CaptureException), match=words):
        aim(title=app.title).type_text("a")
    assert app.events("down") == []
