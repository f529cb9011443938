"""The part of the task API that is about the application around a task, and steering tasks."""

from functools import cached_property
from typing import Any

from ok_worker.context.application import Application
from ok_worker.context.global_options import ConfigOption
from ok_worker.context.options import TaskOptions
from ok_worker.context.target_window import TargetWindow
from ok_worker.task.assignable import assignable
from ok_worker.task.handler import Handler
from ok_worker.task.timing import TimeMethods

EXIT_AFTER = "Exit After Task"


class ApplicationMethods(TimeMethods):
    """Global options, translations, the target's window, and starting, pausing and stopping."""

    default_config: dict[str, Any]
    config_description: dict[str, str]
    app: Application

    # How the console shows the task.
    group_name: str | None = None
    instructions: str | None = None
    supported_languages: list[str] = []  # it is hidden in any other, unless this is empty
    visible = True
    icon = group_icon = None  # for Qt; the console draws none

    @assignable
    def _app(self) -> Application:
        return self.app

    def tr(self, message: str) -> str:
        """A text from `i18n/<locale>/LC_MESSAGES/ok.mo`, or as it is if that lacks it."""
        return self.executor.app.tr(message)

    def get_global_config(self, option: ConfigOption | str) -> TaskOptions:
        """A group in the config's `global_configs`, by its `ConfigOption`, name or any key in it.

        `self.send_key(self.get_global_config("Hotkeys")["Jump"])`
        """
        return self.executor.global_config.get_config(option)

    def get_global_config_desc(self, option: ConfigOption | str) -> dict[str, str]:
        """Such a group's help texts."""
        return self.executor.global_config.get_config_desc(option)

    def add_exit_after_config(self) -> None:
        """Add the option "Exit After Task": after a success, close the target and the console."""
        self.default_config[EXIT_AFTER] = False
        self.config_description[EXIT_AFTER] = "Close the target, and then quit, after a success."

    def add_first_run_alert(self, first_run_alert: str) -> None:
        """Show a text on the task's card, with its `instructions`."""
        self.instructions = "\n".join(filter(None, [self.instructions, first_run_alert]))

    @assignable
    def hwnd(self) -> TargetWindow | None:
        """The target's window, with `hwnd`, `exists` and `visible`; None for the whole screen."""
        target = self.executor.settings.target(self.executor.target_name)
        return None if target.whole_screen else self.executor.method.hwnd_window

    @property
    def hwnd_title(self) -> str:
        """The target's title; empty if the target is the whole screen."""
        window = self.executor.device.attach()
        return window.title if window else ""

    def is_adb(self) -> bool:
        """False: there are no Android devices."""
        return False

    def is_browser(self) -> bool:
        """False: a browser is a window like any other."""
        return False

    def start_device(self) -> None:
        """Find the target, launching it if need be. Each run does this before it begins."""
        self.executor.prepare_target()

    @cached_property
    def handler(self) -> Handler:
        """A thread of this task's own: `self.handler.post(self.check, 2)` calls that in 2 s."""
        return Handler(self.executor.exit_event, type(self).__name__)

    @property
    def enabled(self) -> bool:
        """Whether a trigger is switched on, or any other task is running."""
        return self._enabled

    @property
    def _enabled(self) -> bool:
        return bool(vars(self).get("_enabled"))

    @_enabled.setter
    def _enabled(self, on: bool) -> None:
        if self._enabled and not on and self.executor.current_task is self:
            self.executor.activity.disabled = True
        vars(self)["_enabled"] = on

    def enable(self) -> None:
        """Queue a run of this registered task, for when the scheduler gets to it."""
        if self.executor.current_task is not self:
            self.executor.on_run_wanted(self)

    def start(self) -> None:
        """The same as `enable`."""
        self.enable()

    def disable(self) -> None:
        """Cancel this task's run, at its next lookup, input or sleep."""
        self._enabled = False

    @assignable
    def paused(self) -> bool:
        """Whether the run is waiting for a person."""
        return self.executor.paused

    def pause(self) -> None:
        """Let go of all keys, and wait until a person resumes the run. Time-outs still count."""
        self.executor.pause(self)

    def unpause(self) -> None:
        """Resume the run, from another thread."""
        self.executor.start()
