"""A VNC session, after its handshake. It reads only when it is called, and so needs no thread."""

import time
from collections.abc import Callable

from ok_worker.box import Box
from ok_worker.devices.vnc import cut_text
from ok_worker.devices.vnc.framebuffer import COPY_RECT, RAW, ZRLE, Framebuffer
from ok_worker.devices.vnc.wire import Wire

_DESKTOP_SIZE, _CURSOR, _POINTER_KIND = -223, -239, -257
_NEAR = 0.002  # a round trip, in seconds, under which compressing costs more than it saves
_MAX_CURSOR, _MAX_NAME = 1024, 4096
_SMALL = 64 * 64  # servers round a rectangle up to their tiles


class VncClient:
    """Keeps a framebuffer up to date, and sends keys and the pointer."""

    def __init__(self, wire: Wire, compress: bool | None) -> None:
        self.wire, self.cut_text = wire, cut_text.CutText(wire)
        self.pointer: tuple[int, int] | None = None
        self.buttons = 0
        self.absolute = True  # False for a virtual machine that has only a PS/2 mouse
        self._asked = False  # whether an update may be on its way for an earlier request
        self._probes = 0
        self._covered: list[Box] = []
        began = time.perf_counter()
        wire.send("B", 1)  # shared, so that a person's viewer stays connected
        width, height = wire.unpack("HH16x")
        compress = time.perf_counter() - began > _NEAR if compress is None else compress
        self.name = wire.block(_MAX_NAME, "a name").decode(errors="replace")
        self.screen = Framebuffer(wire, width, height)
        wire.send("B3xBBBBHHHBBB3x", 0, 32, 24, 0, 1, 255, 255, 255, 16, 8, 0)  # BGR, as OpenCV's
        wanted = [
            COPY_RECT,
            *[ZRLE] * compress,
            RAW,
            _DESKTOP_SIZE,
            _CURSOR,
            _POINTER_KIND,
            cut_text.EXTENSION,
        ]
        wire.send(f"BxH{len(wanted)}i", 2, len(wanted), *wanted)

    def key(self, keysym: int, down: bool) -> None:
        self.wire.send("BBxxI", 4, down, keysym)

    def point(self, place: tuple[int, int], buttons: int) -> None:
        self.wire.send("BBHH", 5, buttons, *place)
        self.pointer, self.buttons = place, buttons

    def synchronise(self) -> None:
        """Return once the screen is as the server had it after all that we have sent.

        A still screen sends nothing, just like a dead link. So we ask for one pixel, which must be
        sent, along with whatever has changed.
        """
        self.listen(0)
        deadline = time.monotonic() + self.wire.timeout
        # A large rectangle over that pixel may answer an earlier request, and then we ask again.
        if not self._probe(deadline):
            self._probe(deadline)
        while not self.screen.complete:
            self._probe(deadline)

    def wait_for_update(self, seconds: float) -> None:
        if not self._asked:
            self._request(self.screen.bounds, incremental=self.screen.complete)
        self.listen(seconds)

    def listen(self, seconds: float) -> None:
        """Take the messages that have come, waiting so long for a first one."""
        deadline = time.monotonic() + self.wire.timeout
        while self.wire.readable(seconds) and time.monotonic() < deadline:
            self._receive()
            seconds = 0

    def until(self, condition: Callable[[], object], deadline: float) -> None:
        while not condition():
            self.wire.await_message(deadline)
            self._receive()
            if time.monotonic() > deadline + self.wire.timeout:  # it sends, but never that
                self.wire.stalled()

    def _probe(self, deadline: float) -> bool:
        """Whether the answer was certainly to this request."""
        bounds, earlier = self.screen.bounds, self._asked
        if time.monotonic() > deadline + self.wire.timeout:
            self.wire.stalled()
        self._probes += 1
        pixel = Box(self._probes * 67 % bounds.width, self._probes * 131 % bounds.height)
        self._covered = []

        def answers() -> list[Box]:
            resized = self.screen.bounds != bounds
            return [bounds] if resized else [box for box in self._covered if box.contains(pixel)]

        while not answers():  # an update of something else may use up the request
            self._request(bounds, incremental=self.screen.complete)
            self._request(pixel, incremental=False)
            self.until(lambda: not self._asked, deadline)
        self._asked = earlier and min(box.area() for box in answers()) > _SMALL
        return not self._asked

    def _request(self, place: Box, *, incremental: bool) -> None:
        self.wire.send("BBHHHH", 3, incremental, *place.bbox)
        self._asked = True

    def _receive(self) -> None:
        wire = self.wire
        match kind := wire.number("B"):
            case 0:
                self._covered, self._asked = [], False
                for _ in range(wire.number("xH")):
                    self._rectangle(*wire.unpack("HHHHi"))
            case 1:  # a colour map, which true colour does not use
                wire.read(6 * wire.number("3xH"))
            case 2:  # the bell
                pass
            case 3:
                self.cut_text.receive()
            case _:
                wire.garbled(f"a message of the unknown type {kind}")

    def _rectangle(self, x: int, y: int, width: int, height: int, encoding: int) -> None:
        if encoding == _DESKTOP_SIZE:
            self.screen.resize(width, height)
        elif encoding == _POINTER_KIND:
            self.absolute = bool(x)
        elif encoding == _CURSOR:  # it is asked for only to keep it out of the picture
            if max(width, height) > _MAX_CURSOR:
                self.wire.garbled(f"a cursor of {width}x{height}")
            shape = self.wire.read((4 * width + (width + 7) // 8) * height)
            if not shape and self.absolute and not self.name.startswith("QEMU"):
                # TigerVNC says so when it draws the cursor itself, as it does until we move it.
                bounds = self.screen.bounds
                self.point(self.pointer or (bounds.right - 1, bounds.height // 2), self.buttons)
        else:
            self.screen.apply(x, y, width, height, encoding)
            self._covered += [Box(x, y, width, height)] * bool(width and height)
