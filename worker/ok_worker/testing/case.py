"""The harness as a unittest base class."""

import unittest
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, ClassVar

from ok_worker.context.language import AUTO
from ok_worker.task.base import BaseTask
from ok_worker.task.logger import Logger
from ok_worker.testing.harness import Harness, Picture


class TaskTestCase(unittest.TestCase):
    """Each test gets a new `self.task`, and `self.inputs` lists the input that it would have sent.

    class TestSettings(TaskTestCase):
        task_class = EnableOptionTask

        def test_the_ticked_box_is_seen(self):
            self.set_image("ok_templates/ticked.png")
            self.assertIsNotNone(self.task.find_one("show_details_on"))

    A class whose `config` is a dict, as in ok-script, has one task for all its tests, made by
    `setUpClass`.
    """

    task_class: ClassVar[type[BaseTask]] = BaseTask
    config: ClassVar[Mapping[str, Any] | str | None] = None

    lang: ClassVar[Enum | str | None] = None  # such as "en_US"
    logger = Logger("test")
    harness: Harness
    task: Any

    @classmethod
    def setUpClass(cls) -> None:
        if isinstance(cls.config, Mapping):
            cls.harness, cls.task = cls._make_task(cls.addClassCleanup)

    @classmethod
    def _make_task(cls, afterwards: Callable[[Callable[[], None]], None]) -> tuple[Harness, Any]:
        language: Any = getattr(cls.lang, "value", cls.lang)
        harness = Harness(cls.config, language=None if language == AUTO else language)
        afterwards(harness.close)
        task = harness.task(cls.task_class)
        afterwards(task.on_destroy)
        return harness, task

    def run(self, result: unittest.TestResult | None = None) -> unittest.TestResult | None:
        # Not in setUp, which a subclass may override without calling ours.
        own_set_up = self.setUp

        def set_up() -> None:
            if "harness" not in vars(type(self)):
                self.harness, self.task = self._make_task(self.addCleanup)
            self.inputs = self.harness.inputs
            self.inputs.clear()
            self.harness.executor.activity.disabled = False
            own_set_up()

        self.setUp = set_up  # type: ignore[method-assign]
        return super().run(result)

    def set_image(self, image: Picture) -> None:
        """Show a picture: a BGR array, or a file's path from the project's folder."""
        self.harness.set_image(image)

    def set_images(self, *images: Picture) -> None:
        """Show the next picture at each new frame, which follows input, a sleep or a wait."""
        self.harness.set_images(*images)
