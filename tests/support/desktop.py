"""Displays, and applications on them."""

import contextlib
import ctypes
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")
TARGET_APP = str(Path(__file__).with_name("target_app.py"))


def until(condition, seconds=20):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)
    return value


class Display:
    """An Xvfb of the test's own, with or without a window manager. On Windows, the desktop."""

    app_geometry = None

    def __init__(self, manager=False, size="1280x900"):
        self.environment, self._processes = {}, []
        if WINDOWS:
            return
        options = f"-screen 0 {size}x24 -noreset -nolisten tcp -displayfd 1"
        server = subprocess.Popen(
            ["Xvfb", *options.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._processes.append(server)
        with server.stdout:
            self.environment = {"DISPLAY": f":{int(server.stdout.readline())}"}
        if manager:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            self._processes.append(
                subprocess.Popen(["openbox"], env=os.environ | self.environment, **quiet)
            )
            until(lambda: "window id" in self.run("xprop", "-root", "_NET_SUPPORTING_WM_CHECK"))
            self._await_manager()

    def _await_manager(self):
        """It announces itself a moment before it handles windows, so ask it to resize one."""
        import xcffib
        import xcffib.xproto as xproto

        connection = xcffib.connect(self.environment["DISPLAY"])
        core, probe = connection.core, connection.generate_id()

        def is_resized():
            core.ConfigureWindow(probe, xproto.ConfigWindow.Width, [2])
            return core.GetGeometry(probe).reply().width == 2

        try:
            root = connection.get_setup().roots[0].root
            core.CreateWindow(0, probe, root, 0, 0, 1, 1, 0, xproto.WindowClass.InputOnly, 0, 0, [])
            until(is_resized)
        finally:
            connection.disconnect()

    @classmethod
    def at(cls, environment):
        """One that something else has started."""
        display = cls.__new__(cls)
        display.environment, display._processes = environment, []
        return display

    def run(self, *command):
        return subprocess.run(
            command, env=os.environ | self.environment, capture_output=True, text=True, check=True
        ).stdout

    def stall_manager(self, seconds):
        manager = psutil.Process(self._processes[-1].pid)
        manager.suspend()
        threading.Timer(seconds, manager.resume).start()

    def held(self):
        """The keys and buttons that are down, as the system itself reports them."""
        if WINDOWS:
            import win32api

            return [key for key in range(1, 255) if win32api.GetAsyncKeyState(key) & 0x8000]
        import xcffib
        import xcffib.xproto

        connection = xcffib.connect(self.environment["DISPLAY"])
        try:
            keymap = connection.core.QueryKeymap().reply().keys
            mask = connection.core.QueryPointer(connection.get_setup().roots[0].root).reply().mask
        finally:
            connection.disconnect()
        keys = [code for code in range(256) if keymap[code // 8] >> code % 8 & 1]
        return keys + [f"button {n}" for n in range(1, 6) if mask >> 7 + n & 1]

    def close(self):
        for process in reversed(self._processes):
            end = process.kill if process.args[0] == "x11vnc" else process.terminate  # it can hang
            while process.poll() is None:  # a busy Xvfb can miss a signal
                end()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(2)


class App:
    """A running target_app.py. Calling it evaluates Python inside it."""

    def __init__(self, display, title=None, geometry=None):
        self.title = title or f"target {secrets.token_hex(3)}"
        command = [
            sys.executable,
            TARGET_APP,
            self.title,
            *filter(None, [geometry or display.app_geometry]),
        ]
        self.process = subprocess.Popen(
            command,
            env=os.environ | display.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        with self.process.stdout:
            self._port = int(self.process.stdout.readline())

    def __call__(self, code):
        with (
            socket.create_connection(("127.0.0.1", self._port)) as connection,
            connection.makefile("rwb") as stream,
        ):
            stream.write(json.dumps(code).encode() + b"\n")
            stream.flush()
            answer = json.loads(stream.readline())
        assert "error" not in answer, answer
        return answer["value"]

    def events(self, *kinds):
        return [event for event in self("events") if event["kind"] in kinds]

    def close(self):
        import psutil

        with contextlib.suppress(psutil.Error):  # on Windows, python.exe may be only a launcher
            for child in psutil.Process(self.process.pid).children():
                child.kill()
        self.process.kill()
        self.process.wait()
