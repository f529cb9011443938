"""The contract that every device keeps. A new device joins it in `BACK_ENDS`."""

import contextlib
import itertools
import re
import sys
import threading
import time
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil
import pytest

from ok_protocol.held_inputs import HeldInputs
from ok_protocol.settings import Target
from ok_worker.context.clock import Clock
from ok_worker.context.frames import FrameCache
from ok_worker.devices.device import DeviceOptions
from ok_worker.devices.registry import open_device
from ok_worker.errors import CaptureException, DisplayError, InputError
from support.desktop import WINDOWS, WINE, App, Display, until
from support.vnc import VncDisplay

RED, GREEN, BLUE, WHITE = [0, 0, 255], [0, 255, 0], [255, 0, 0], [255, 255, 255]
TEXT = "Https://a/b@{}! é 中文 😀"
x11_only = pytest.mark.skipif(WINDOWS, reason="X11")


class BackEnd(NamedTuple):
    runs_here: bool
    target: dict  # the config keys that choose it
    managed: bool  # whether something manages its windows
    server: str | None = None  # for a remote screen, which the application fills


BACK_ENDS = {
    "x11-bare": BackEnd(not WINDOWS, {}, managed=False),
    "x11-managed": BackEnd(not WINDOWS, {}, managed=True),
    "tigervnc": BackEnd(not WINDOWS, {}, managed=False, server="tigervnc"),
    "x11vnc": BackEnd(not WINDOWS, {}, managed=False, server="x11vnc"),
    "windows": BackEnd(WINDOWS, {}, managed=True),
}


@pytest.fixture(scope="module", params=[name for name, b in BACK_ENDS.items() if b.runs_here])
def back_end(request):
    return BACK_ENDS[request.param]


@pytest.fixture(scope="module")
def display(back_end):
    made = VncDisplay(back_end.server) if back_end.server else Display(manager=back_end.managed)
    with contextlib.closing(made) as display:
        display.managed = back_end.managed
        yield display


@pytest.fixture(autouse=True)
def applies(request, back_end):
    if back_end.server and not request.node.get_closest_marker("any_screen"):
        pytest.skip("a remote screen has no windows")


@pytest.fixture
def aim(back_end, display, tmp_path, monkeypatch):
    """Open a device for the window that the keywords describe."""
    for name, value in display.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("XDG_SESSION_TYPE", raising=False)
    (tmp_path / "logs/runtime").mkdir(parents=True)
    with contextlib.ExitStack() as stack:

        def aim(lent=None, **target):
            options = DeviceOptions(HeldInputs(tmp_path), **lent or {})
            if back_end.server:
                target = {"vnc": {"address": display.address}}
            device = open_device(Target(**back_end.target, **target), options)
            stack.callback(device.close)
            stack.callback(device.release_all)
            return device

        yield aim


@pytest.fixture
def device(aim, app):
    device = aim(title=app.title)
    device.attach()
    return device


@pytest.fixture
def stranger(display, app):
    """Another program's window, blue, over the middle of the target and with the focus."""
    with contextlib.closing(App(display, geometry="200x120+300+240")) as stranger:
        stranger("canvas.configure(background='#0000ff')")
        bring_up(stranger)
        yield stranger


def bring_up(app):
    app("root.lift(), root.focus_force()")
    until(lambda: app("root.focus_displayof()"))
    time.sleep(0.5 * WINDOWS)  # Wine hears back from the window manager later, and reorders again


def see(device, check=lambda frame: True):
    def attempt():
        with contextlib.suppress(CaptureException):
            frame = device.capture()[0]
            return check(frame) and [frame]

    return until(attempt)[0]


def see_once_raised(device, check=lambda frame: True):
    """Wine calls a window raised before the window manager under it has done that."""
    return see(device, lambda frame: check(frame) and not (WINE and patch(frame, BLUE)))


def patch(frame, colour):
    ys, xs = np.nonzero((frame == colour).all(axis=2))
    return (
        [int(xs.min()), int(ys.min()), int(np.ptp(xs)) + 1, int(np.ptp(ys)) + 1]
        if len(xs)
        else None
    )


def click(device, x, y, button="left"):
    device.move(x, y)
    device.button(button, True)
    device.button(button, False)


def tap(device, key):
    device.key(key, True)
    device.key(key, False)


def presses(app, count):
    return until(lambda: len(found := app.events("press")) >= count and found)


@pytest.mark.any_screen
def test_the_frame_is_the_client_area_and_clicks_land_on_its_pixels(device, app):
    frame = see(device, lambda frame: patch(frame, RED))
    assert (frame.shape, patch(frame, RED)) == ((320, 480, 3), [0, 0, 10, 10])
    points = [[0, 0], [479, 0], [123, 45], [0, 319], [479, 319]]
    for point in points:
        click(device, *point)
    assert [event["at"] for event in presses(app, 5)] == points


def test_clicks_follow_a_window_that_is_moved_and_resized(device, app):
    see(device)
    app("root.geometry('600x400+37+61')")
    until(lambda: app("root.winfo_width()") == 600 and app("root.winfo_rootx()") < 100)
    click(device, 590, 200)
    assert presses(app, 1)[0]["at"] == [590, 200]
    assert patch(
        see(device, lambda frame: frame.shape == (400, 600, 3) and patch(frame, RED)), RED
    ) == [0, 0, 10, 10]


@pytest.mark.any_screen
def test_a_point_outside_the_target_is_refused(device):
    for point in [(480, 5), (-1, 5), (5, 320)]:
        with pytest.raises(InputError, match="outside the 480x320 target"):
            device.move(*point)


@pytest.mark.any_screen
def test_buttons_wheel_and_drag(device, app):
    click(device, 30, 30, "right")
    click(device, 30, 30, "middle")
    assert [event["button"] for event in presses(app, 2)] == [3, 2]
    device.scroll(2)
    device.scroll(-1)
    if WINDOWS:
        assert until(
            lambda: len(found := app.events("wheel")) == 3 and [e["delta"] for e in found]
        ) == [120, 120, -120]
    else:
        assert [event["button"] for event in presses(app, 5)[2:]] == [4, 4, 5]
    device.button("left", True)
    device.move(200, 100)
    until(lambda: app.events("drag"))
    device.button("left", False)
    assert app.events("drag")[-1]["at"] == [200, 100]


@pytest.mark.parametrize("layout", ["us"] if WINDOWS else ["us", "de", "fr", "ru,us"])
def test_any_text_under_any_layout(device, app, display, layout):
    if WINDOWS:
        device.type_text(TEXT)
        assert (
            until(lambda: (text := app("entry.get()")) and len(text) >= len(TEXT) and text) == TEXT
        )
        return
    display.run("setxkbmap", layout)
    try:
        tap(device, "shift")  # the first synthetic key makes the server switch keyboards
        display.run("setxkbmap", layout)
        before = display.run("xmodmap", "-pke")
        text = TEXT + " " + "".join(map(chr, range(0x4E00, 0x4E30))) + " aab^~`"
        device.type_text(text)
        assert app("entry.get()") == text
        assert display.run("xmodmap", "-pke") == before
    finally:
        display.run("setxkbmap", "us")


@x11_only
def test_caps_lock_changes_nothing_and_stays_on(device, app, display):
    tap(device, "capslock")
    try:
        device.type_text("aB1é")
        tap(device, "x")
        until(lambda: app("entry.get()") == "aB1éx")
        assert re.search(r"Caps Lock: +on", display.run("xset", "q"))
    finally:
        tap(device, "capslock")


@pytest.mark.any_screen
def test_navigation_keys_with_num_lock_on(device, app):
    names = {
        "pageup": "Prior",
        "pagedown": "Next",
        "left": "Left",
        "up": "Up",
        "delete": "Delete",
        "home": "Home",
    }
    tap(device, "numlock")
    try:
        for name in [*names, "num7"]:
            tap(device, name)
        until(lambda: app("entry.get()") == "7")
    finally:
        tap(device, "numlock")
    assert [event["key"] for event in app.events("down")][1:7] == list(names.values())


def click_and_stall_the_manager(device, app, display, seconds):
    if WINDOWS or not display.managed:
        pytest.skip("needs an X11 window manager")
    click(device, 5, 5)
    presses(app, 1)
    display.stall_manager(seconds)


def test_a_key_does_not_overtake_a_click_that_the_window_manager_holds(device, app, display):
    click_and_stall_the_manager(device, app, display, 1.5)
    click(device, 123, 45)
    tap(device, "a")
    until(lambda: len(app.events("press", "down")) == 3)
    assert app.events("press", "down")[-1] == app.events("down")[0]


def test_a_click_that_the_window_manager_does_not_pass_on_is_an_error(
    device, app, display, monkeypatch
):
    click_and_stall_the_manager(device, app, display, 2)
    with monkeypatch.context() as brief, pytest.raises(InputError, match="has not reached"):
        brief.setattr("ok_worker.devices.x11.device._SLOWEST_CLICK", 0.1)
        click(device, 123, 45)
    presses(app, 2)
    click(device, 30, 200)
    assert presses(app, 3)[-1]["at"] == [30, 200]


def test_clicks_keep_their_places_when_the_window_manager_is_slow(device, app, display):
    click_and_stall_the_manager(device, app, display, 0.3)
    points = [[400, 20], [123, 45], [30, 200]]
    for point in points:
        click(device, *point)
    assert [event["at"] for event in presses(app, 4)[1:]] == points


@pytest.mark.any_screen
def test_a_key_that_needs_shift_and_a_chord(device, app):
    tap(device, "@")
    device.key("shift", True)
    tap(device, "a")
    device.key("shift", False)
    tap(device, "a")
    until(lambda: app("entry.get()") == "@Aa")


@pytest.mark.any_screen
def test_what_is_held_is_in_the_ledger_until_it_is_released(device, display, back_end, tmp_path):
    def holds(count):
        """A local device acts before it returns. A server passes input on in its own time."""
        until(lambda: len(display.held()) == count, 20 if back_end.server else 0)

    device.move(40, 40)
    device.key("a", True)
    device.button("left", True)
    assert len(HeldInputs(tmp_path).read().inputs) >= 2
    holds(2)
    device.release_all()
    assert HeldInputs(tmp_path).read() is None
    holds(0)


def test_nothing_goes_to_a_window_that_took_the_focus_and_covers_the_point(device, app, stranger):
    device.type_text("mine")
    until(lambda: app("entry.get()") == "mine")  # Tk drops keys still queued when it loses focus
    bring_up(stranger)
    click(device, 200, 150)
    assert presses(app, 1)[0]["at"] == [200, 150]
    assert stranger.events("press", "down") == []


def test_a_window_that_stays_on_top_is_an_error_and_never_captured_or_clicked(
    aim, app, stranger, display
):
    device = aim(title=app.title, capture_method=["ForegroundBitBlt"])
    assert patch(see_once_raised(device, lambda frame: patch(frame, RED)), BLUE) is None
    stranger("root.attributes('-topmost', True), root.bind('<Visibility>', lambda e: root.lift())")
    stranger(
        "(keep := lambda: (root.lift(), root.after(1, globals()['keep']))) and globals().update(keep=keep) or keep()"
    )
    if display.managed:  # Tk reports it once the manager has agreed
        until(lambda: stranger("root.attributes('-topmost')"))
    for _ in range(20):
        try:
            assert patch(device.capture()[0], BLUE) is None
        except CaptureException as error:
            assert stranger.title in str(error) or not display.managed
    if display.managed:  # with no manager, the two windows would only take turns
        with pytest.raises(CaptureException, match=f"covered by .*{stranger.title}"):
            device.capture()
        with pytest.raises(InputError, match=stranger.title):
            click(device, 200, 150)
        assert stranger.events("press") == []


def test_a_covered_target_gives_its_own_pixels(device, stranger):
    assert patch(see_once_raised(device), BLUE) is None


def test_a_minimised_target_is_restored(device, app, display):
    if not display.managed:
        pytest.skip("minimising needs a window manager")
    app("root.iconify()")
    until(lambda: app("root.state()") == "iconic")
    assert patch(see(device, lambda frame: patch(frame, RED)), RED) == [0, 0, 10, 10]


def test_a_target_partly_off_screen_is_an_error_that_says_so(aim, app):
    device = aim(title=app.title, capture_method=["ForegroundBitBlt"])
    app("root.geometry('+-100+100')")
    until(lambda: app("root.winfo_rootx()") < 0)
    with pytest.raises(CaptureException, match="off the"):
        device.capture()
    with pytest.raises(InputError, match="off the"):
        device.move(5, 5)
    click(device, 300, 5)
    assert presses(app, 1)[0]["at"] == [300, 5]


@pytest.mark.parametrize(
    "place",
    [(150, 80, 50, 50), (200, 150, 400, 250), (150, 100, -80, -60), (150, 60, 600, 0)],
    ids=["inside", "past the right and bottom", "past the left and top", "apart"],
)
def test_a_modal_dialog_is_seen_whole_and_can_be_clicked_away(device, app, place):
    app(f"dialog({place})")
    frame = see(device, lambda frame: (found := patch(frame, GREEN)) and found[2:] == [*place[:2]])
    x, y, width, height = patch(frame, GREEN)
    assert device.capture()[1] == (480, 320) and frame[200, 20].tolist() == WHITE
    tap(device, "a")
    click(device, x + width - 2, y + height - 2)
    assert presses(app, 1)[0]["at"] == [width - 2, height - 2]
    assert [event["window"] for event in app.events("press", "down")] == ["Dialog"] * 2
    see(device, lambda frame: frame.shape == (320, 480, 3) and not patch(frame, GREEN))


def test_a_menu_past_the_edge_is_seen_and_can_be_clicked(device, app):
    app(
        "globals().update(menu=tk.Menu(root, tearoff=0, background='#00ff00', activebackground='#00ff00'))"
    )
    app(
        "[menu.add_command(label=f'Item number {n}', command=lambda n=n: root.title(f'chose {n}')) for n in range(6)]"
    )
    app("canvas.bind('<ButtonRelease-3>', lambda e: menu.tk_popup(e.x_root, e.y_root))")
    click(device, 450, 260, "right")
    frame = see(device, lambda frame: frame.shape[0] > 340 and patch(frame, GREEN))
    x, y, width, height = patch(frame, GREEN)
    device.move(x + width - 12, y + height - 9)
    time.sleep(0.1)
    click(device, x + width - 10, y + height - 8)
    assert until(lambda: app("root.title()") == "chose 5")
    see(device, lambda frame: frame.shape == (320, 480, 3))  # still the target, under its new title


def test_a_target_that_is_closed_gets_no_input_and_is_found_again(device, app, display):
    see(device)
    app.close()
    until(lambda: app.title not in [window.title for window in device.windows()])
    with pytest.raises(InputError, match="was closed"):
        click(device, 5, 5)
    with pytest.raises(CaptureException, match="was closed"):
        device.capture()
    with contextlib.closing(App(display, app.title, "300x200+50+50")):
        assert see(device).shape == (200, 300, 3)


def test_a_window_that_inherits_the_closed_targets_id_gets_nothing(device, app, display):
    see(device)
    app.close()
    until(lambda: app.title not in [window.title for window in device.windows()])
    with contextlib.closing(App(display)) as successor:
        with pytest.raises(InputError, match="was closed"):
            device.type_text("secret")
        assert successor.events("down") == []


def test_a_held_key_does_not_repeat_into_a_window_that_takes_the_focus(
    device, app, stranger, display
):
    before = None if WINDOWS else display.run("xset", "q")
    device.key("a", True)
    until(lambda: app.events("down"))
    stranger("root.focus_force()")
    time.sleep(1)
    device.key("a", False)
    assert stranger.events("down") == []
    assert WINDOWS or display.run("xset", "q") == before


def test_a_release_that_fails_is_tried_again(device, display, monkeypatch):
    device.key("shift", True)
    with monkeypatch.context() as locked, pytest.raises(InputError):
        locked.setattr(device, "_send", mock.Mock(side_effect=InputError("the desktop is locked")))
        device.key("shift", False)
    device.release_all()
    assert display.held() == []


def test_no_match_and_two_matches_list_the_windows(aim, app, display):
    with pytest.raises(CaptureException, match=f"No window matches title 'target'.*{app.title}"):
        aim(title="target").attach()
    with (
        contextlib.closing(App(display, f"{app.title} 二")),
        pytest.raises(CaptureException, match=r"2 windows match.*二"),
    ):
        aim(title=re.compile(app.title.upper(), re.IGNORECASE)).attach()


def test_the_target_is_found_by_exe_or_class(aim, app):
    (window,) = [window for window in aim().windows() if window.title == app.title]
    assert window.exe.lower().startswith("python")
    assert (
        aim(exe=window.exe.upper()).attach()
        == aim(hwnd_class=window.window_class).attach()
        == window
    )
    with pytest.raises(CaptureException):
        aim(title=app.title, exe="other.exe").attach()


def test_with_no_window_named_the_target_is_the_screen(aim, app):
    device = aim()
    x, y, _, _ = patch(see(device, lambda frame: patch(frame, RED)), RED)
    click(device, x + 7, y + 8)
    assert presses(app, 1)[0]["at"] == [7, 8]


@pytest.mark.any_screen
def test_a_change_ends_a_wait_and_a_still_screen_does_not(device, app):
    app("canvas.focus_set()")  # a caret would blink
    until(lambda: see(device).size and not device.wait_for_change(0.3, None))
    app("canvas.create_rectangle(50, 50, 60, 60, fill='blue')")
    assert until(lambda: device.wait_for_change(1, None))


@pytest.mark.any_screen
def test_handles_and_memory_stay_flat(device, app, back_end):
    if not back_end.server:
        app("root.geometry('160x120')")
        see(device, lambda frame: frame.shape[0] == 120)
    me = psutil.Process()

    def grab(count):
        for _ in range(count):
            device.capture()
        return me.num_handles() if sys.platform == "win32" else me.num_fds(), me.memory_info().rss

    few, many = (20, 200) if back_end.server else (500, 2000 if WINDOWS else 20_000)
    (handles, memory), (later_handles, later_memory) = grab(few), grab(many)
    assert later_handles <= handles and later_memory - memory < 5 << 20


@x11_only
def test_another_programs_open_menu_or_a_screen_lock_stops_input(device, app, stranger):
    stranger("root.geometry('+900+600')")
    stranger(
        "globals().update(lock=tk.Toplevel(root)), lock.overrideredirect(True), lock.geometry('90x90+900+50')"
    )
    stranger("lock.wait_visibility() if not lock.winfo_viewable() else 0, lock.grab_set_global()")
    with pytest.raises(InputError, match="taken all input"):
        device.type_text("secret")
    assert stranger.events("down") == []


@x11_only
def test_a_grab_by_the_target_itself_is_no_obstacle_and_an_ordinary_windows_is(
    device, app, stranger
):
    stranger("root.geometry('+900+600')")
    device.type_text("a")
    app("root.grab_set_global()")
    device.type_text("b")
    until(lambda: app("entry.get()") == "ab")
    app("root.grab_release()")
    stranger("root.grab_set_global()")
    with pytest.raises(InputError, match="taken all input"):
        click(device, 5, 5)
    assert stranger.events("press") == []


@x11_only
def test_wayland_is_named_with_the_way_out(aim, monkeypatch):
    monkeypatch.delenv("DISPLAY")
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    with pytest.raises(CaptureException, match=r"Wayland.*private_display"):
        aim()


@x11_only
@pytest.mark.parametrize("work", ["opening", "capturing", "pressing"])
def test_a_display_is_called_gone_whatever_its_death_interrupts(work, tmp_path, monkeypatch):
    (tmp_path / "logs/runtime").mkdir(parents=True)
    for _ in range(8):
        display = Display()
        monkeypatch.setenv("DISPLAY", display.environment["DISPLAY"])
        death = threading.Timer(0.05, display.close)
        death.start()
        with pytest.raises((DisplayError, InputError), match="is gone"):
            while True:
                device = open_device(
                    Target(private_display=True), DeviceOptions(HeldInputs(tmp_path))
                )
                with contextlib.closing(device):
                    while work == "capturing":
                        FrameCache(lambda device=device: device, Clock(), time.sleep).take()
                    while work == "pressing":
                        device.button("left", True), device.button("left", False)
        death.join()


def test_a_target_that_is_out_of_sight_is_not_swapped_for_its_namesake(aim, app, display):
    shared = {"known": [0, 0, 0]}
    device, successor = aim(shared, title=app.title), aim(shared, title=app.title)
    listed, first = type(device).windows, device.attach()
    unlisting = lambda self: [window for window in listed(self) if window.id != first.id]
    with (
        contextlib.closing(App(display, app.title)),
        mock.patch.object(type(device), "windows", unlisting),  # as on another virtual desktop
    ):
        until(lambda: app.title in [window.title for window in device.windows()])
        for each in (device, device, successor):
            with pytest.raises(CaptureException, match="2 windows match"):
                each.attach()


@x11_only  # Wine, unlike Windows, makes no character of such a key
def test_keypad_digits_are_digits_with_num_lock_off(device, app, display):
    before = display.run("xset", "q")
    device.type_text("kept ")
    tap(device, "num7"), tap(device, "num5")
    until(lambda: app("entry.get()") == "kept 75")
    assert display.run("xset", "q") == before


@x11_only
def test_characters_that_the_layout_lacks_reach_a_slow_application_as_they_are(device, app):
    app("entry.bind('<KeyPress>', lambda e: time.sleep(0.03), add=True)")
    text = "".join(chr(0x4E00 + 7 * n) + "abc"[n % 3] for n in range(100))
    device.type_text(text)
    assert app("entry.get()") == text


@x11_only
def test_no_key_goes_to_a_window_that_takes_the_focus_in_mid_typing(aim, app, stranger, display):
    stranger("root.geometry('+900+600'), root.bind('<Button-1>', lambda e: root.focus_force())")
    app("canvas.focus_set()")
    device = aim({"rest": lambda _: next(pauses) == 20 + turn and person.start()}, title=app.title)
    device.attach()
    for turn in range(15):  # noqa: B007 (`rest` reads it)
        clicking = ["xdotool", "mousemove", "950", "680", "click", "1"]
        pauses = itertools.count()
        person = threading.Thread(target=display.run, args=clicking)
        with pytest.raises(InputError, match=f"stopped after .* were sent.*{stranger.title}"):
            device.type_text("abcdefgh" * 500)
        person.join()
        bring_up(stranger)
    assert stranger.events("down") == []


def test_an_error_in_mid_typing_says_how_much_was_sent(device, app):
    app("entry.bind('<KeyPress>', lambda e: root.after(1, root.destroy), add=True)")
    with pytest.raises(InputError, match=r"Typing stopped after \d+ characters were sent"):
        device.type_text("abcdefgh" * (24 if WINDOWS else 5000))  # Windows pastes a longer one
