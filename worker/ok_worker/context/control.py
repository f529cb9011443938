"""How a run is watched and stopped from outside."""

import threading
import time

from ok_protocol.shared_state import Known, SharedState
from ok_protocol.states import Phase, RetryBlocker
from ok_worker.box import Image
from ok_worker.context.supervisor import SupervisorProxy


class RunControl:
    """A run's phase, and the request to stop it. Nobody watches this one: it is for tests."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.paused = threading.Event()
        self.cancelled_because: str | None = None  # unless the supervisor asked, and so knows
        self.launch_failure: str | None = None
        self.phase: Phase | None = None
        self.target: Known = [0, 0, 0]

    def enter(self, phase: Phase | None) -> None:
        self.phase = phase

    def pause(self) -> None:
        """Nobody could resume a test, so it goes on."""

    def beat(self) -> None:
        """Show that the task is alive."""

    def record_input_time(self) -> None:
        """Record that input has just been sent."""

    def block_retry(self, blocker: RetryBlocker) -> None:
        """Record, in a way that survives a kill, that a retry could repeat this attempt's effects."""

    def post(
        self, pixels: Image | None, client: tuple[int, int], scanned_secret_count: int = 0
    ) -> None:
        """Show the latest frame. With no pixels, it is the same as the last."""


class SupervisedControl(RunControl):
    """Writes the phase, the signs of life and the frames where the supervisor can read them."""

    def __init__(self, shared: SharedState, supervisor: SupervisorProxy) -> None:
        super().__init__()
        self._shared, self._supervisor, self.target = shared, supervisor, shared.vitals.target

    def enter(self, phase: Phase | None) -> None:
        self.phase = self._shared.phase = phase

    def pause(self) -> None:
        self.paused.set()

    def record_input_time(self) -> None:
        self._shared.vitals.last_input_time = time.time()

    def block_retry(self, blocker: RetryBlocker) -> None:
        self._shared.vitals.retry_blocker = blocker

    def beat(self) -> None:
        self._shared.vitals.beats += 1
        if self._supervisor.suspended and not self.cancelled.is_set():
            self.cancelled_because = "Stopped, as its supervisor was suspended, such as by Ctrl+Z."
            self.cancelled.set()

    def post(
        self, pixels: Image | None, client: tuple[int, int], scanned_secret_count: int = 0
    ) -> None:
        if pixels is None:
            self._shared.confirm_frame()
        else:
            height, width = pixels.shape[:2]
            self._shared.post_frame(
                pixels.data.cast("B"), (width, height), client, scanned_secret_count
            )
