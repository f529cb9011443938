"""VNC servers from Debian's packages, on loopback only."""

import contextlib
import os
import socket
import subprocess
import threading

from support.desktop import Display, until

QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def await_port(port, process):
    """Without connecting, which some servers count as a failed log-in."""
    import psutil

    listening = lambda: any(
        c.laddr.port == port and c.status == "LISTEN" for c in psutil.net_connections("tcp4")
    )
    until(lambda: listening() or process.poll() is not None)
    assert process.poll() is None, process.args


class VncDisplay(Display):
    """An X display that TigerVNC or x11vnc serves. An `App` fills it, unless it is given a `size`."""

    app_geometry = "480x320+0+0"

    def __init__(self, server, size="480x320", options=("-SecurityTypes", "None"), port=None):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        if server == "x11vnc":
            super().__init__(size=size)
            command = f"x11vnc -listen 127.0.0.1 -no6 -noipv6 -rfbportv6 -1 -rfbport {self.port} -forever -shared -nopw -xkb -wait 5 -defer 5 -nonap -nowireframe -noscrollcopyrect"
            variables = {
                "PATH": os.environ["PATH"],
                "X11VNC_AVOID_WINDOWS": "never",
                **self.environment,
            }
            self.server = subprocess.Popen(command.split(), env=variables, **QUIET)
            self._processes.append(self.server)
        else:
            command = f"Xtigervnc -geometry {size} -depth 24 -interface 127.0.0.1 -rfbport {self.port} -nolisten tcp -noreset -UseBlacklist=0 -displayfd 1"
            self.server = subprocess.Popen(
                [*command.split(), *options], **QUIET | {"stdout": subprocess.PIPE}
            )
            self._processes = [self.server]
            with self.server.stdout:
                self.environment = {"DISPLAY": f":{int(self.server.stdout.readline())}"}
        await_port(self.port, self.server)


class Relay:
    """A link to a server that a test can cut or stall."""

    def __init__(self, port):
        self._listener, self._port, self._links = socket.create_server(("127.0.0.1", 0)), port, []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for link in self._links:
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.flowing.set(), self.cut(), self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = (
                    self._listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self._port)),
                )
                self._links += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and self.flowing.wait():
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
