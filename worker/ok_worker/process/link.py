"""The worker's end of the ZeroMQ link, and the thread that owns it."""

import faulthandler
import sys
import threading
import time
from collections.abc import Callable

import zmq

from ok_protocol.messages import TO_WORKER, DumpStack, Message, ToWorker, Welcome, encode
from ok_worker.process import output

_UPDATE_EVERY = 0.2
_GIL_HELD_FOR = 1.5


class SupervisorLink:
    """Owns the socket and its thread. Any thread may send through it."""

    def __init__(self, welcome: Welcome, receive: Callable[[ToWorker], None]) -> None:
        self._welcome, self._receive = welcome, receive
        self._context = zmq.Context()
        self._inlet = self._context.socket(zmq.PULL)
        self._inlet.bind("inproc://outbox")
        self._outbox = self._context.socket(zmq.PUSH)
        self._outbox.connect("inproc://outbox")
        self._sending = threading.Lock()
        self._update: Callable[[], Message] | None = None
        self.busy = False
        self._thread = threading.Thread(target=self._serve, name="ok-runtime link", daemon=True)
        self._thread.start()

    def send(self, message: Message) -> None:
        self._post(encode(self._welcome.generation, message))

    def send_soon(self, make: Callable[[], Message]) -> None:
        """Send an update that may be asked for thousands of times a second, a few times in it."""
        waiting, self._update = self._update, make
        if not waiting:
            self._post([b""])

    def set_busy(self) -> None:
        self.busy = True
        if sys.platform == "win32":
            self._post([b""])

    def close(self) -> None:
        """Deliver what has been sent."""
        self._post([b"", b""])
        self._thread.join(1)

    def _post(self, frames: list[bytes]) -> None:
        with self._sending:
            self._outbox.send_multipart(frames)

    def _serve(self) -> None:
        generation = str(self._welcome.generation).encode()
        socket = self._context.socket(zmq.DEALER)
        socket.routing_id = self._welcome.secret.encode()
        socket.reconnect_ivl = -1  # whoever listens there later is not our supervisor
        socket.connect(self._welcome.endpoint)
        poller = zmq.Poller()
        poller.register(socket, zmq.POLLIN)
        poller.register(self._inlet, zmq.POLLIN)
        updated = 0.0
        while True:
            ticking = self._update or (sys.platform == "win32" and self.busy)
            ready = dict(poller.poll(int(_UPDATE_EVERY * 1000) if ticking else None))
            if self._inlet in ready:
                frames = self._inlet.recv_multipart()
                if frames[0]:
                    socket.send_multipart(frames)
                elif len(frames) == 2:
                    break
            if socket in ready:
                addressed_to, body = socket.recv_multipart()
                if addressed_to == generation:
                    self._dispatch(TO_WORKER.validate_json(body))
            if self._update and time.monotonic() - updated >= _UPDATE_EVERY:
                make, self._update, updated = self._update, None, time.monotonic()
                socket.send_multipart(encode(self._welcome.generation, make()))
            if sys.platform == "win32":
                # No signal can ask for a stack there. This timer fires only if the GIL is held
                # for so long that we cannot come round to set it again.
                if self.busy:
                    output.dump_stack(after=_GIL_HELD_FOR)
                else:
                    faulthandler.cancel_dump_traceback_later()
        socket.close(linger=500)
        self._inlet.close(linger=0)
        self._outbox.close(linger=0)
        self._context.term()

    def _dispatch(self, message: ToWorker) -> None:
        if isinstance(message, DumpStack):
            output.dump_stack()
        else:
            self._receive(message)
