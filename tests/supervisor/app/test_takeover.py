import sys
import time

from support.desktop import until
from support.runtime import log_of


def press_the_hotkey(display):
    """As another program would see a person do it."""
    if sys.platform != "win32":
        display.run(
            "xdotool", "keydown", "ctrl+shift+F12", "sleep", "0.3", "keyup", "ctrl+shift+F12"
        )
        return
    import win32api

    for flags in (0, 2):
        for key in (0x11, 0x10, 0x7B):
            win32api.keybd_event(key, 0, flags, 0)
        time.sleep(0.3)


def test_the_hotkey_cancels_the_run_and_releases_everything(on_screen, display, app):
    on_screen.configure(windows={"title": app.title}, worker={"stop_grace": 600})
    server = on_screen.serve()
    record = server.begin(
        "self.mouse_down(50, 50)\nself.sleep(0.2)\nself.send_key_down('w')\nprint('holding')\nsum(range(10**14))",
        arguments={"repeat": 3},
    )
    until(lambda: "holding" in log_of(record))
    assert len(display.held()) >= 2
    press_the_hotkey(display)
    record = server.finish(record)
    assert record["state"] == "cancelled" and "Ctrl+Shift+F12" in record["error"]
    assert display.held() == []
    assert server.result("return 1") == 1
