"""The part of the task API that is about time. Each of the other parts builds on this one alone."""

import math
from typing import cast

from ok_worker.context.executor import Executor
from ok_worker.task.assignable import assignable

_LEAST_CHECK_INTERVAL = 0.01


class TimeMethods:
    sleep_check_interval: float = -1
    in_sleep_check = False  # while it is true, a sleep does not call `sleep_check`
    last_sleep_check_time = -math.inf
    last_click_time: float | None = None  # of the last action that had an `interval`

    @assignable
    def executor(self) -> Executor:
        """What all tasks share: the frames, the target and the other tasks."""
        return cast(Executor, vars(self).get("_executor"))  # as ok-script's tests set it

    @assignable
    def _executor(self) -> Executor:
        return self.executor

    def sleep(self, timeout: float) -> bool:
        """Wait `timeout` seconds, staying cancellable. To wait for something, use `expect_*`."""
        executor = self.executor
        task = executor.current_task if isinstance(executor.current_task, TimeMethods) else self
        if task.sleep_check_interval < 0 or not executor.is_executor_thread():
            executor.sleep(timeout)
            return True
        now = executor.clock.now
        end = now() + timeout
        while not task.in_sleep_check and task.sleep_check_interval >= 0 and now() < end:
            interval = max(task.sleep_check_interval, _LEAST_CHECK_INTERVAL)
            if now() - task.last_sleep_check_time >= interval:
                task.last_sleep_check_time, task.in_sleep_check = now(), True
                try:
                    executor.frames.expire()
                    task.sleep_check()
                finally:
                    task.in_sleep_check = False
            executor.sleep(min(task.last_sleep_check_time + interval, end) - now() + 1e-5)
        executor.sleep(end - now())
        return True

    def sleep_check(self) -> None:
        """Override it to look at the screen during sleeps, at most once in `sleep_check_interval`."""

    def check_interval(self, interval: float) -> bool:
        """True, at most once in `interval` seconds; always, if that is not positive."""
        now = self.executor.clock.now()
        if interval > 0:
            if self.last_click_time is not None and now - self.last_click_time < interval:
                return False
            self.last_click_time = now
        return True


def pause(task: TimeMethods, seconds: float) -> None:
    """An `after_sleep`, which is no sleep at all unless it is positive."""
    if seconds > 0:
        task.sleep(seconds)
