"""`ok doctor --deep`."""

import contextlib
import getpass
import json
import platform
import sys
from pathlib import Path

import pytest

from ok_worker.devices.device import Window
from ok_worker.errors import InputError
from ok_worker.selftest import checks
from ok_worker.vision.ocr import networks
from support.desktop import WINDOWS, App, Display


def test_it_tries_the_contract_and_touches_no_other_window(project):
    with contextlib.closing(Display(manager=True)) as display, contextlib.closing(App(display, "My diary", "1100x700+20+20")) as other:  # fmt: skip
        project.environment |= display.environment
        done = project.cli("doctor", "--deep", "--json")
        assert other.events("press", "down") == []
    found = {each["check"]: each for each in json.loads(done.stdout)}
    assert done.returncode == 0, done.stdout
    passed = {name for name, each in found.items() if each["ok"]}
    assert {
        "capture mss",
        "typing PyDirect",
        "keyboard",
        "clipboard",
        "covered",
        "monitor 1",
    } <= passed
    assert not WINDOWS or {"capture BitBlt", "clicks PostMessage", "typing PostMessage"} <= passed
    personal = ["diary", platform.node(), str(Path.home()), f"{getpass.getuser()}"]
    assert not [each for each in personal if each in done.stdout]


@pytest.mark.skipif(WINDOWS, reason="X11")
def test_a_device_that_is_one_pixel_off_fails(display, tmp_path, monkeypatch):
    from ok_worker.devices.x11.device import X11Device

    monkeypatch.setenv("DISPLAY", display.environment["DISPLAY"])
    monkeypatch.setattr(checks, "_PATIENCE", 0.5)
    real = X11Device.move
    monkeypatch.setattr(X11Device, "move", lambda self, x, y: real(self, max(x - 1, 0), y))
    failed = [each["check"] for each in checks.Checks(tmp_path).run() if each["ok"] is False]
    assert failed == ["clicks PyDirect", "monitor 1"]


def test_the_report_names_no_window_and_no_path():
    def covered():
        raise InputError(
            f"Keys: the window {Window(1, 'Zoë' + chr(39) + 's (tax)', 'a', 'b', False, 2)} has them"
        )

    assert checks._result("x", covered)["detail"] == "Keys: the window of another program has them"
    assert "zoe" not in checks._result("x", Path("/home/zoe/none").read_text)["detail"]


def test_openvino_that_does_not_load_names_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(ValueError, match="vc_redist.x64" if WINDOWS else "Reinstall openvino"):
        networks._load(Path("any"))
