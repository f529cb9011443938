"""A thread for work that a task defers, or runs concurrently."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from ok_worker.task.hooks import call_hook

Work = Callable[[], object]
_EXIT_POLL_INTERVAL_S = 0.5

_handlers: dict[threading.Thread, Handler] = {}


class Post(NamedTuple):
    """One call that is scheduled. Times are from `time.monotonic`."""

    due_time: float
    sequence_number: int
    work: Work
    origin_time: float  # when it was posted, or when the post that posted it originated


class Handler:
    """Calls what is posted to it, one at a time, until `event` is set or it is stopped.

    An exception goes to `threading.excepthook`, as if it had ended a thread.
    """

    def __init__(
        self, event: threading.Event, name: str | None = None, daemon: bool = True
    ) -> None:
        self.exit_event, self.name = event, name
        self.active_post: Post | None = None
        self._queue: list[Post] = []
        self._sequence_numbers = itertools.count()
        self._changed = threading.Condition()
        self._stopped = False
        self.thread = threading.Thread(target=self._serve, name=f"ok-runtime {name}", daemon=True)
        _handlers[self.thread] = self
        self.thread.start()

    def post(
        self,
        task: Work,
        delay: float = 0,
        remove_existing: bool = False,
        skip_if_running: bool = False,
    ) -> bool:
        """Call `task` after `delay` seconds. False if it will not be."""
        with self._changed:
            active_post, now = self.active_post, time.monotonic()
            if self._has_ended or (skip_if_running and active_post and task == active_post.work):
                return False
            if remove_existing:
                self._queue = sorted(post for post in self._queue if post.work != task)
            is_repost = threading.current_thread() is self.thread
            origin_time = active_post.origin_time if active_post and is_repost else now
            post = Post(now + delay, next(self._sequence_numbers), task, origin_time)
            heapq.heappush(self._queue, post)
            self._changed.notify()
        return True

    def list_unfinished_posts(self) -> list[Post]:
        """Return the post that is running, and those that have not started."""
        with self._changed:
            return [*filter(None, [self.active_post]), *self._queue]

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def join(self, timeout: float | None = None) -> None:
        self.thread.join(timeout)

    @property
    def _has_ended(self) -> bool:
        return self._stopped or self.exit_event.is_set()

    def _serve(self) -> None:
        while post := self._wait_for_post():
            try:
                call_hook(post.work, getattr(post.work, "__name__", "The posted function"))
            except BaseException as error:  # noqa: BLE001 (project code; the hook reports it)
                details = type(error), error, error.__traceback__, self.thread
                threading.excepthook(threading.ExceptHookArgs(details))
        del _handlers[self.thread]

    def _wait_for_post(self) -> Post | None:
        with self._changed:
            self.active_post = None
            while not self._has_ended:
                timeout = _EXIT_POLL_INTERVAL_S
                if self._queue and (timeout := self._queue[0].due_time - time.monotonic()) <= 0:
                    self.active_post = heapq.heappop(self._queue)
                    break
                self._changed.wait(min(timeout, _EXIT_POLL_INTERVAL_S))
            return self.active_post


def get_live_handlers() -> dict[threading.Thread, Handler]:
    """Return every handler whose thread is running, by that thread."""
    return dict(_handlers)
