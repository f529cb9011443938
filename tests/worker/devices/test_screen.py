import contextlib

import pytest

from ok import Box
from ok_worker.devices.screen import ScreenGrabber
from support.desktop import WINDOWS


@pytest.mark.skipif(WINDOWS, reason="X11")
def test_captures_come_through_shared_memory_however_python_was_built(display, monkeypatch):
    for name, value in display.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delattr("os.memfd_create", raising=False)
    with contextlib.closing(ScreenGrabber()) as grabber:
        assert grabber.grab(Box(0, 0, 40, 30)).shape == (30, 40, 3)
        assert grabber._mss._impl.shm_status.name == "AVAILABLE"
