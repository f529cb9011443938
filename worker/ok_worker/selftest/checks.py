"""What a device must do on this computer. Only the probe's windows get any input."""

import contextlib
import itertools
import platform
import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import mss

from ok_protocol.held_inputs import HeldInputs
from ok_protocol.settings import Target
from ok_worker.box import Box
from ok_worker.context.clock import Clock
from ok_worker.context.elements import TargetElements
from ok_worker.context.frames import FrameCache
from ok_worker.devices.device import Device, DeviceOptions
from ok_worker.devices.registry import open_device
from ok_worker.elements.source import ElementQuery, NoTree
from ok_worker.errors import CaptureException
from ok_worker.selftest.probe import BUTTON, BUTTON_NAME, FIELD, MARKER, SIZE, ProbeWindow

TEXT = "Https://a/b@{}! é 中文 Привет 😀"
_WINDOWS = sys.platform == "win32"
_CAPTURE_METHODS = ["mss", "WGC", "BitBlt_RenderFull", "BitBlt"] if _WINDOWS else ["mss"]
_INTERACTIONS = ["PyDirect", "PostMessage"] if _WINDOWS else ["PyDirect"]
_PATIENCE, _TIME_LIMIT = 2, 45
_CLEAR_OF_PANELS = 64
_A_WINDOW = re.compile(r"""['"].*\(exe .*\)""", re.DOTALL)  # as messages describe one


class Unavailable(Exception):
    """What a check is about is not to be had here, which is no fault."""


class Checks:
    """Each check returns what it found, or raises."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._colours = itertools.cycle(itertools.permutations((40, 120, 200)))

    def run(self) -> Iterator[dict[str, Any]]:
        system = f"{platform.system()} {platform.version() if _WINDOWS else platform.release()}"
        about = f"{system}, {platform.machine()}, Python {platform.python_version()}"
        yield {"check": "system", "ok": True, "detail": about}
        yield (opened := _result("window", self._open))
        if not opened["ok"]:
            return
        deadline = time.monotonic() + _TIME_LIMIT
        with contextlib.closing(self._probe):
            for name, check in self._plan():
                late = {"check": name, "ok": False, "detail": "the checks before it took too long"}
                yield _result(name, check) if time.monotonic() < deadline else late

    def _open(self) -> str:
        self._probe = ProbeWindow()
        with self._device() as device:
            _until(lambda: device.capture().client == SIZE, "its client area has the wrong size")
        return "it is found by its title"

    def _plan(self) -> Iterator[tuple[str, Callable[[], str]]]:
        for name in _CAPTURE_METHODS:
            yield f"capture {name}", partial(self._capture, name)
        for name in _INTERACTIONS:
            yield f"clicks {name}", partial(self._clicks, name)
            yield f"typing {name}", partial(self._typing, name)
        yield from {"keyboard": self._keyboard, "clipboard": self._clipboard}.items()
        yield from {"elements": self._elements, "covered": self._covered}.items()
        with mss.MSS() as screens:
            places = [Box(m["left"], m["top"], m["width"], m["height"]) for m in screens.monitors]
        for number, place in enumerate(places[1:] or places, 1):
            yield f"monitor {number}", partial(self._corners, place)

    def _device(self, **target: Any) -> contextlib.closing[Device]:
        options = DeviceOptions(HeldInputs(self._folder))
        return contextlib.closing(open_device(Target(title=self._probe.title, **target), options))

    def _sees_a_change(self, device: Device) -> None:
        """Twice, since a method may give one true picture and then keep it."""
        for colour in itertools.islice(self._colours, 2):
            self._probe.ask(colour=colour)
            _until(partial(_is_true, device, colour), "the picture is wrong or old")

    def _capture(self, name: str) -> str:
        with self._device(capture_method=[name]) as device:
            self._sees_a_change(device)
            if passed_over := device.describe().get("passed over"):
                raise Unavailable(f"the next method stood in: {passed_over}")
            began = time.perf_counter()
            device.capture()
            return f"true and current, in {(time.perf_counter() - began) * 1000:.0f} ms"

    def _clicks(self, interaction: str) -> str:
        corners = [[x, y] for y in (0, SIZE[1] - 1) for x in (0, SIZE[0] - 1)]
        with self._device(interaction=[interaction]) as device:
            self._probe.ask(clear=True)
            for corner in corners:
                _click(device, *corner)
            self._expect("clicks", corners)
        return "each lands on its pixel"

    def _typing(self, interaction: str) -> str:
        with self._device(interaction=[interaction]) as device:
            self._focus_field(device)
            device.type_text(TEXT)
            self._expect("text", TEXT)
        return "Latin, Chinese, Cyrillic and emoji arrive as they are"

    def _keyboard(self) -> str:
        """Unlike typed text, these go through the layout and any input method."""
        with self._device() as device:
            self._focus_field(device)
            for key in ("a", "z", "1", "@", "left", "backspace"):
                device.key(key, True)
                device.key(key, False)
            self._expect("text", "az@")
            return ", ".join(["keys give their characters", *_facts(device, "layout", "IME")])

    def _clipboard(self) -> str:
        with self._device() as device:
            self._focus_field(device)
            with device.clipboard().set_temporarily(TEXT):
                device.key("ctrl", True)
                device.key("v", True)
                device.release_all()
                self._expect("text", TEXT)
        return "text is pasted, and what was there is put back"

    def _elements(self) -> str:
        with self._device() as device:
            frames = FrameCache(lambda: device, Clock(), time.sleep)
            with contextlib.closing(TargetElements(lambda: device, frames)) as elements:
                try:
                    found = elements.find_elements(
                        ElementQuery(["button"], BUTTON_NAME.__eq__, timeout=_PATIENCE)
                    )
                except NoTree:
                    whose = "this system gives no tree" if _WINDOWS else "our Tk window has no tree"
                    raise Unavailable(f"{whose}; `ok doctor` tries your application's") from None
        if [each["bbox"] for each in found] != [BUTTON.bbox]:
            raise LookupError(
                f"the button at {BUTTON.bbox} is listed at {[e['bbox'] for e in found]}"
            )
        return "a button is listed at its place"

    def _covered(self) -> str:
        with contextlib.closing(ProbeWindow()) as cover:
            cover.ask(place=[80, 80], front=True, colour=[255, 0, 255])
            with self._device(interaction=_INTERACTIONS[-1:]) as device:
                self._sees_a_change(device)
            if cover.ask()["clicks"]:
                raise LookupError("the window on top got a click")
        return "the picture is the target's own" + ", once it is raised" * (not _WINDOWS)

    def _corners(self, monitor: Box) -> str:
        room = _CLEAR_OF_PANELS
        across = monitor.x + room, monitor.right - SIZE[0] - room
        down = monitor.y + room, monitor.bottom - SIZE[1] - 2 * room
        with self._device() as device:
            for place in itertools.product(across, down):
                self._probe.ask(place=place)
                time.sleep(0.1)
                self._sees_a_change(device)
                self._clicks("PyDirect")
            return ", ".join([f"{monitor.bbox}: true in each corner", *_facts(device, "scaling")])

    def _focus_field(self, device: Device) -> None:
        self._probe.ask(clear=True)
        _click(device, *FIELD.center())
        time.sleep(0.1)

    def _expect(self, key: str, wanted: object) -> None:
        # What it did get is not quoted: a person may have typed into it.
        _until(
            lambda: self._probe.ask()[key] == wanted, f"the window did not get the {key} as sent"
        )


def _is_true(device: Device, colour: tuple[int, ...]) -> bool:
    pixels, right, bottom = device.capture().pixels, MARKER.right, MARKER.bottom
    ground = (pixels[bottom, right], pixels[60, 200], pixels[-12, -12])
    return bool((pixels[bottom - 1, right - 1] == 255).all()) and all(
        each.tolist() == list(colour[::-1]) for each in ground
    )


def _click(device: Device, x: int, y: int) -> None:
    device.move(x, y)
    device.button("left", True)
    device.button("left", False)


def _facts(device: Device, *names: str) -> list[str]:
    return [f"{name} {value}" for name, value in device.describe().items() if name in names]


def _until(condition: Callable[[], object], otherwise: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while True:
        failure: Exception = LookupError(otherwise)
        try:
            if condition():
                return
        except CaptureException as error:
            failure = error
        if time.monotonic() > deadline:
            raise failure
        time.sleep(0.02)


def _result(name: str, check: Callable[[], str]) -> dict[str, Any]:
    ok: bool | None
    try:
        ok, detail = True, check()
    except Unavailable as reason:
        ok, detail = None, str(reason)
    except Exception as error:  # noqa: BLE001 (whatever it is, it is the finding)
        ours = type(error).__module__.startswith("ok_") or type(error) is LookupError
        codes = [each for each in error.args if isinstance(each, int)]  # its text may have a path
        ok, detail = False, str(error) if ours else f"{type(error).__name__} {codes}"
    return {"check": name, "ok": ok, "detail": _A_WINDOW.sub("of another program", detail)}
