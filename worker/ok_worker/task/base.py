"""`BaseTask` and `TriggerTask`. Most of their methods are in the modules beside this one."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from ok_protocol.text import suggest
from ok_worker.box import Box, Image, Names
from ok_worker.context.application import Application, BaseScene
from ok_worker.context.executor import Executor
from ok_worker.context.options import TaskOptions, complaint_about, secret_keys
from ok_worker.errors import TemplateError
from ok_worker.locators.conditions import Absence
from ok_worker.locators.geometry import Region
from ok_worker.locators.lookups import FeatureLookup, Lookup
from ok_worker.locators.resolver import build_where
from ok_worker.locators.waits import Action, Condition, WaitOptions, expect, wait_for
from ok_worker.task.application import ApplicationMethods
from ok_worker.task.assignable import assignable
from ok_worker.task.elements import ElementMethods
from ok_worker.task.features import FeatureMethods, Features, feature_names
from ok_worker.task.forms import FormMethods
from ok_worker.task.hooks import call_hook, call_run_hook
from ok_worker.task.inputs import InputMethods
from ok_worker.task.logger import Logger
from ok_worker.task.reports import ReportMethods
from ok_worker.task.screen import ScreenMethods
from ok_worker.task.targets import TargetMethods
from ok_worker.task.text import TextMethods, text_lookup
from ok_worker.task.timing import pause
from ok_worker.vision.features.search import Search
from ok_worker.vision.ocr.phrases import Extent

ENABLED = "_enabled"  # the option that keeps a trigger's switch


class BaseTask(
    ScreenMethods,
    FeatureMethods,
    TextMethods,
    ElementMethods,
    InputMethods,
    FormMethods,
    TargetMethods,
    ReportMethods,
    ApplicationMethods,
):
    """A job on the target application.

        class Task(BaseTask):
            def reset_to_start(self):
                if self.find_text("Preferences"):
                    self.send_key("esc")

            def verify_start_state(self):
                self.expect_gone(text="Preferences")

            def run(self):
                self.click(self.expect_text("Settings"))
                self.expect_text("Preferences")

    Positions are pixels of the target's client area, and times are seconds. Set `name`,
    `description`, `default_config` and `config_description` on the class or in `__init__`.
    """

    name = ""
    description = ""
    default_config: dict[str, Any]
    config_description: dict[str, str]
    config_type: dict[str, Any]  # {"type": "drop_down", "options": [...]} gives an option choices
    config: TaskOptions
    scene: BaseScene | None = None  # the config's, which all tasks share
    trigger_interval: float = 0
    idempotent = False  # True lets a schedule retry a failed run whose `run()` has sent input

    def __init__(self, executor: Executor | None = None, app: Application | None = None) -> None:
        if executor:
            self.executor = executor
        if app or "app" not in vars(self):
            self.app = cast(Application, app)
        self.name = self.name or type(self).__name__
        for declared in ("default_config", "config_description", "config_type"):
            setattr(self, declared, dict(getattr(self, declared, {})))
        self.info = {}
        self.logger = Logger(type(self).__name__)

    def after_init(self, executor: Executor | None = None, scene: BaseScene | None = None) -> None:
        """Called first after construction, with `self.config` loaded. It calls `on_create`."""
        self.executor, self.scene = (
            executor or self.executor,
            self.scene if scene is None else scene,
        )
        if "config" not in vars(self):
            self.load_config()
        call_hook(self.on_create, "on_create")

    def on_create(self) -> None:
        """Override it for set-up that needs `self.config`."""

    def post_init(self) -> None:
        """Override it for set-up that needs the other registered tasks."""

    def run(self) -> Any:
        """Do the job, and check that it worked. Return False, or raise, to fail the run.

        Any other value becomes the run's `result`, as JSON.
        """
        raise NotImplementedError(f"{type(self).__name__} has no run(self) method. Define one.")

    def on_destroy(self) -> None:
        """Override it to clean up. It is called however a task file's run ends; for a registered
        task, when that is reloaded or its worker leaves."""

    def validate_config(self, key: str, value: Any) -> str | None:
        """Override it to refuse an option's value, by returning the reason."""
        return None

    def load_config(self) -> None:
        """Build `self.config` from `default_config` and, for a registered task, its saved options."""
        executor, defaults = self.executor, self.default_config
        secret = secret_keys(defaults, self.config_type)
        file = executor.option_file_of(self)
        self.config = TaskOptions(
            defaults, file, partial(_check_option, self), secret, executor.secrets.register_secret
        )
        self.config.load()

    def secret(self, name: str) -> str:
        """A password or token, from the environment variable `name` or else from the keyring.

            self.input_text(self.secret("SHOP_PASSWORD"))

        Put it in the keyring with `ok secret set SHOP_PASSWORD`. From here on it is masked in logs,
        records and results. Raises `SecretError` if there is none.
        """
        return self.executor.secrets.get_secret(name)

    @property
    def artifact_directory(self) -> Path:
        """This run's folder, for files of your own: `self.artifact_directory / "rows.csv"`."""
        return self.executor.activity.directory

    @assignable
    def debug(self) -> bool:
        """Whether the config has `"debug": True`."""
        return self.executor.settings.debug

    @assignable
    def running(self) -> bool:
        """Whether this task's turn is under way."""
        return self.executor.current_task is self

    @assignable
    def start_time(self) -> float:
        """When the current run began, as `time.time()` counts."""
        return time.time() - (self.executor.clock.now() - self.executor.activity.began)

    def exit_is_set(self) -> bool:
        """Whether the run has been asked to stop, for loops that neither look nor sleep."""
        self.executor.control.beat()
        return self.executor.control.cancelled.is_set()

    def get_tasks(self) -> list[BaseTask]:
        """The registered tasks."""
        return self.executor.get_all_tasks()

    def get_task_by_class[T](self, cls: type[T]) -> T | None:
        """The registered task of a class, or None: `self.get_task_by_class(Login).sign_in()`."""
        return self.executor.get_task_by_class(cls)

    def run_task_by_class(self, cls: type[BaseTask]) -> Any:
        """Call a registered task's `run()` as part of this run, and return its result.

        If it returns False, this raises and so fails the run. `FinishedException` ends only that task.
        """
        task = self.get_task_by_class(cls)
        if task is None:
            raise LookupError(f"{cls.__name__} is not registered. Add it to onetime_tasks.")
        task.config.require_valid()
        own_info, task.info = task.info, self.info
        try:
            return call_run_hook(task.run, f"{type(task).__name__}.run")
        finally:
            task.info = own_info

    def expect_gone(
        self,
        feature: Features | None = None,
        time_out: float = 0,
        box: Region | None = None,
        *,
        text: Names | None = None,
        exact: bool = False,
    ) -> bool:
        """Wait until a feature, or text, is not on screen; else raise `ExpectationFailed`.

            self.expect_gone("settings_title")
            self.expect_gone(text="Loading")

        Text counts as there even as part of a longer label, unless `exact`. What may only
        be out of sight is not gone: behind a dialog, or in other colours under the pointer.
        """
        if bool(feature) == bool(text):
            raise ValueError("Give expect_gone either a feature's name or text=.")
        lookup: Lookup
        if text:
            lookup = text_lookup(
                self.executor, text, box, exact, Extent.LABEL if exact else Extent.PART
            )
        else:
            # Never taken for text: a mistyped name would then always be gone.
            names, known = feature_names(feature), self.executor.features.labels
            for name in set(names) - known.keys():
                raise TemplateError(
                    f"There is no feature {name!r}. {suggest(str(name), known)} "
                    f"If it is text on screen, write expect_gone(text={name!r})."
                )
            lookup = FeatureLookup(
                self.executor, Search(names, limit=1), build_where(self.executor, box)
            )
        return bool(expect(self.executor, Absence(lookup), time_out))

    def wait_until[T](
        self,
        condition: Callable[[], T],
        time_out: float = 0,
        pre_action: Action = None,
        post_action: Action = None,
        settle_time: float = -1,
        raise_if_not_found: bool = False,
    ) -> T | None:
        """Call `condition` until it returns something true, and return that.

            self.wait_until(lambda: report.exists(), time_out=30, raise_if_not_found=True)

        After `time_out` seconds (default 10) it returns None and leaves a note in the run's
        record, or raises. `pre_action` is called before each try, and `post_action` after each
        miss. A box is returned once it has stopped moving; a `settle_time` of 0 returns it at
        once, and a longer one needs the condition to stay true for that many seconds.
        """
        name = getattr(condition, "__name__", "<lambda>")
        what = "the condition" if name == "<lambda>" else f"{name}()"
        wait = WaitOptions(time_out, settle_time, pre_action, post_action, raise_if_not_found)
        return wait_for(self.executor, Condition(what, condition), wait)

    def wait_click_feature(
        self,
        feature: Features,
        horizontal_variance: float = 0,
        vertical_variance: float = 0,
        threshold: float = 0,
        relative_x: float = 0.5,
        relative_y: float = 0.5,
        time_out: float = 0,
        pre_action: Action = None,
        post_action: Action = None,
        box: Region | None = None,
        raise_if_not_found: bool = True,
        use_gray_scale: bool = False,
        canny_lower: float = 0,
        canny_higher: float = 0,
        click_after_delay: float = 0,
        settle_time: float = -1,
        after_sleep: float = 0,
        target_height: int = 0,
    ) -> bool:
        """`wait_feature`, then click it after `click_after_delay` seconds. True if it did."""
        found = self.wait_feature(
            feature,
            horizontal_variance,
            vertical_variance,
            threshold,
            time_out,
            pre_action,
            post_action,
            use_gray_scale,
            box,
            raise_if_not_found,
            canny_lower,
            canny_higher,
            settle_time,
            target_height=target_height,
        )
        if not found:
            return False
        pause(self, click_after_delay)
        self.click_box(found, relative_x, relative_y, after_sleep=after_sleep)
        return True

    def wait_click_ocr(
        self,
        x: float = 0,
        y: float = 0,
        to_x: float = 1,
        to_y: float = 1,
        width: float = 0,
        height: float = 0,
        box: Region | None = None,
        name: str | None = None,
        match: Names | None = None,
        threshold: float = 0,
        frame: Image | None = None,
        target_height: int = 0,
        time_out: float = 0,
        raise_if_not_found: bool = False,
        recheck_time: float = 0,
        after_sleep: float = 0,
        post_action: Action = None,
        log: bool = False,
        screenshot: bool = False,
        settle_time: float = -1,
        lib: str = "default",
    ) -> list[Box] | None:
        """`wait_ocr`, then click the first line. With `recheck_time`, sleep and find it again."""

        def look() -> list[Box] | None:
            where = x, y, to_x, to_y, width, height, name, box
            what = match, threshold, frame, target_height, time_out, post_action
            return self.wait_ocr(
                *where, *what, raise_if_not_found, log, screenshot, settle_time, lib
            )

        found = look()
        if found and recheck_time > 0:
            self.sleep(recheck_time)
            found = look()
        if found:
            self.click_box(found, after_sleep=after_sleep)
        return found

    def wait_click_box(
        self,
        condition: Callable[[], Box | list[Box] | None],
        time_out: float = 0,
        pre_action: Action = None,
        post_action: Action = None,
        raise_if_not_found: bool = False,
    ) -> Box | list[Box] | None:
        """`wait_until` the condition gives a box, then `click_box` it and return it."""
        found = self.wait_until(
            condition, time_out, pre_action, post_action, -1, raise_if_not_found
        )
        if found:
            self.click_box(found)
        return found


class TriggerTask(BaseTask):
    """A task that the scheduler calls again and again, while it is enabled and nothing else runs.

    `run()` should look once, act if there is cause, and return. `trigger_interval` is the least
    number of seconds from one call's start to the next. Return something true to have the triggers
    before this one go next. It starts disabled, unless `default_config["_enabled"]` is set.
    """

    def load_config(self) -> None:
        """Load the options, with the trigger's switch among them."""
        self.default_config.setdefault(ENABLED, False)
        super().load_config()

    @property
    def _enabled(self) -> bool:
        return bool(vars(self).get("config", {}).get(ENABLED))

    @_enabled.setter
    def _enabled(self, on: bool) -> None:
        if "config" in vars(self):  # before that, what is saved decides
            dict.__setitem__(self.config, ENABLED, on)

    def enable(self) -> None:
        """Switch the trigger on, and save that."""
        self.config[ENABLED] = True
        self.executor.on_task_change()

    def disable(self) -> None:
        """Switch the trigger off, and save that."""
        self.config[ENABLED] = False
        self.executor.on_task_change()

    def should_trigger(self) -> bool:
        """Override it to skip a turn."""
        return True


def _check_option(task: BaseTask, key: str, value: Any) -> str | None:
    return complaint_about(task.config_type, key, value) or task.validate_config(key, value)
