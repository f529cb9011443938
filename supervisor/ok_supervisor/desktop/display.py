"""A private X display: an Xvfb that only holders of its cookie can use."""

import os
import secrets
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

import anyio

from ok_protocol.errors import Code, Refusal
from ok_supervisor.desktop.launch_environment import remove_secrets
from ok_supervisor.desktop.session_bus import NO_BUS, start_bus
from ok_supervisor.system.children import Child

_ANY_ADDRESS = 0xFFFF


class PrivateDisplay:
    """Owns an Xvfb that only this project can connect to."""

    def __init__(self, server: Child, folder: Path, number: int, size: tuple[int, int]) -> None:
        self._server, self._folder = server, folder
        self.size = size
        self.environment = {"DISPLAY": f":{number}", "XAUTHORITY": str(folder / "cookie")}
        self._bus: Child | None = None
        self.bus_environment = NO_BUS

    @classmethod
    async def start(cls, size: tuple[int, int]) -> Self:
        if sys.platform != "linux" or not shutil.which("Xvfb"):
            raise Refusal(
                Code.NO_DISPLAY,
                "windows.private_display needs Linux with Xvfb, which was not found. "
                "Install it (Debian: apt install xvfb), or remove that key.",
            )
        folder = Path(tempfile.mkdtemp(prefix="ok-display-"))
        fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
        (folder / "cookie").write_bytes(
            struct.pack(">H", _ANY_ADDRESS)
            + b"".join(struct.pack(">H", len(f)) + f for f in fields)
        )
        reader, writer = os.pipe()
        options = f"-screen 0 {size[0]}x{size[1]}x24 -noreset -nolisten tcp -s 0"
        with os.fdopen(reader, "rb") as announcement, (folder / "log").open("wb") as log:
            server = Child(
                ["Xvfb", *options.split(), "-displayfd", str(writer), "-auth", f"{folder}/cookie"],
                env=remove_secrets(os.environ),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[writer],
            )
            os.close(writer)
            number = b""
            with anyio.move_on_after(20, shield=True):
                await anyio.wait_readable(reader)
                number = announcement.readline().strip()
        display = cls(server, folder, int(number or 0), size)
        if not number:
            output = (folder / "log").read_text(errors="replace")[-1000:]
            await display.close()
            raise Refusal(Code.NO_DISPLAY, f"Xvfb did not start. It said: {output}")
        display._bus, display.bus_environment = await start_bus(folder, display.environment)
        return display

    @property
    def alive(self) -> bool:
        return self._server.process.poll() is None

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            if self._bus:
                self._bus.kill()
                await self._bus.wait()
            if self.alive:
                self._server.process.terminate()  # so that it removes its socket
                with anyio.move_on_after(2):
                    await self._server.wait()
                self._server.kill()
            shutil.rmtree(self._folder, ignore_errors=True)
