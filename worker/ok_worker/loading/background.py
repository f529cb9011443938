"""Failures of a task's threads, handler posts, futures and coroutines.

Python only prints these, or discards them, so a run would otherwise succeed with work undone.
"""

import contextlib
import gc
import inspect
import logging
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from types import CoroutineType
from typing import Any

from ok_worker.context.source_code import defines_coroutines
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import (
    BackgroundError,
    FinishedException,
    RunEndedError,
    TaskDisabledException,
)
from ok_worker.loading.failures import brief, format_traceback
from ok_worker.task.handler import Post, get_live_handlers

log = logging.getLogger("ok")

_POLL_INTERVAL_S = 0.002
_RUNTIME_THREAD_PREFIXES = ("ok-runtime", "Dummy")


class BackgroundMonitor:
    """Owns the interpreter's error hooks for one attempt, or one call of a trigger."""

    def __init__(self, context: TaskContext) -> None:
        self._context, self._activity = context, context.activity
        self._start_time = time.monotonic()
        self._earlier_threads = set(threading.enumerate())
        self._unretrieved_errors: dict[Future[Any], BaseException] = {}

    @contextlib.contextmanager
    def install_hooks(self) -> Iterator[None]:
        set_exception, errors = Future.set_exception, self._unretrieved_errors
        cancel, abandoned = Future.cancel, weakref.WeakSet[Future[Any]]()

        def record_exception(future: Future[Any], error: BaseException | None) -> None:
            if (
                error
                and future not in abandoned
                and not threading.current_thread().name.startswith("ok-runtime")
            ):
                errors[future] = error
            set_exception(future, error)

        def record_cancellation(future: Future[Any]) -> bool:
            """`Executor.map` cancels the remaining futures once the task has seen an error."""
            abandoned.add(future)
            errors.pop(future, None)
            return cancel(future)

        def track_retrieval(method: Callable[..., Any]) -> Callable[..., Any]:
            def retrieve(future: Future[Any], *arguments: Any, **options: Any) -> Any:
                try:
                    return method(future, *arguments, **options)
                finally:
                    errors.pop(future, None)

            return retrieve

        replacements: list[tuple[object, str, object]] = [
            (threading, "excepthook", self._handle_thread_error),
            # The interpreter calls this before any warning filter, which a project may have set.
            (warnings, "_warn_unawaited_coroutine", self._handle_unawaited_coroutine),
            (Future, "set_exception", record_exception),
            (Future, "result", track_retrieval(Future.result)),
            (Future, "exception", track_retrieval(Future.exception)),
            (Future, "cancel", record_cancellation),
        ]
        with contextlib.ExitStack() as stack:
            for owner, name, replacement in replacements:
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, replacement)
            logging.getLogger("asyncio").addFilter(self._inspect_asyncio_log)
            stack.callback(logging.getLogger("asyncio").removeFilter, self._inspect_asyncio_log)
            yield

    def exclude_running_threads(self) -> None:
        """Treat the threads so far, which imports have started, as the project's and not the task's."""
        self._earlier_threads = set(threading.enumerate())

    def list_running_threads(self) -> list[threading.Thread]:
        """Return the threads that project code has started under this monitor, if still alive."""
        threads = set(threading.enumerate()) - self._earlier_threads
        return [t for t in threads if not t.name.startswith(_RUNTIME_THREAD_PREFIXES)]

    def wait_for_completion(self, timeout: float) -> None:
        """Wait for the non-daemon threads, and for the posts that are due, so that errors are seen."""
        start_time, was_idle = time.monotonic(), False
        while time.monotonic() - start_time < timeout and not self._activity.background_error:
            has_due_post = any(post.due_time <= start_time for post in self._list_own_posts())
            threads = [thread for thread in self.list_running_threads() if not thread.daemon]
            is_idle = not has_due_post and all(map(_is_idle_pool_thread, threads))
            if is_idle and (was_idle or not threads):  # twice, as a pool may have work queued
                return
            was_idle = is_idle
            self._context.control.beat()
            time.sleep(_POLL_INTERVAL_S)

    def note_unfinished_work(self) -> None:
        for thread in self.list_running_threads():
            self._context.note(
                f"The task left the thread {thread.name!r} running. "
                "If it is still there at the next run, that gets a fresh worker."
            )
        if posts := self._list_own_posts():
            names = dict.fromkeys(getattr(post.work, "__name__", "a callable") for post in posts)
            self._context.note(
                f"{len(posts)} handler.post call(s) had not finished when the run ended, and were "
                f"dropped from it: {', '.join(names)}. Wait for them before run() returns."
            )

    def raise_first_error(self) -> None:
        """Raise the first failure, including one that only the end of the task reveals."""
        for error in list(self._unretrieved_errors.values()):
            self._record_error("A future whose result was never read", error)
        self._activity.raise_background_error()

    def close_unstarted_coroutines(self) -> None:
        """Report those that are still referenced now, so that they cannot fail a later run."""
        if not defines_coroutines():
            return
        gc.collect()  # asyncio reports a task's unread exception as it finalises the task
        for candidate in gc.get_objects():
            if type(candidate) is CoroutineType and (
                inspect.getcoroutinestate(candidate) == inspect.CORO_CREATED
            ):
                self._handle_unawaited_coroutine(candidate)
                candidate.close()

    def _list_own_posts(self) -> list[Post]:
        return [
            post
            for handler in get_live_handlers().values()
            for post in handler.list_unfinished_posts()
            if post.origin_time >= self._start_time
        ]

    def _inspect_asyncio_log(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if error and "exception was never retrieved" in record.getMessage():
            self._record_error("An asyncio task that was never awaited", error)
        return True

    def _handle_thread_error(self, details: threading.ExceptHookArgs) -> None:
        error, thread = details.exc_value, details.thread or threading.current_thread()
        if error is None:
            return
        handler = get_live_handlers().get(thread)
        if isinstance(error, RunEndedError) and thread.daemon and not handler:
            self._context.note(
                f"The daemon thread {thread.name!r} sent input after the run ended. It was dropped."
            )
        elif not (handler and handler.active_post):
            self._record_error(f"The thread {thread.name!r}", error)
        elif handler.active_post.origin_time >= self._start_time or handler is getattr(
            self._context.current_task, "__dict__", {}
        ).get("handler"):
            self._record_error("A function given to handler.post", error)
        else:  # another task posted it before this run
            log.error("A post of %s failed: %s", handler.name, format_traceback(error))

    def _handle_unawaited_coroutine(self, coroutine: CoroutineType[Any, Any, Any]) -> None:
        if not self._activity.background_error:
            self._activity.background_error = BackgroundError(
                f"The coroutine {coroutine.__qualname__}() was never awaited, so it did not run. "
                "Define it with `def`, or wrap the call in asyncio.run()."
            )

    def _record_error(self, origin: str, error: BaseException) -> None:
        is_clean_exit = isinstance(error, SystemExit) and not error.code
        if is_clean_exit or isinstance(error, TaskDisabledException | FinishedException):
            return
        log.error("%s failed: %s", origin, format_traceback(error).rstrip())
        if not self._activity.background_error:
            # With the original traceback, the failure is located at the line that raised.
            wrapper = BackgroundError(f"{origin} raised {brief(error)}")
            self._activity.background_error = wrapper.with_traceback(error.__traceback__)


def _is_idle_pool_thread(thread: threading.Thread) -> bool:
    """Return whether `thread` is a `ThreadPoolExecutor`'s, and is waiting for work."""
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is not None and frame.f_globals.get("__name__") == "concurrent.futures.thread"
