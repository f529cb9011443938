"""A project's tasks, in front of pictures."""

import contextlib
import importlib
import json
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ok_protocol.files import elements_file
from ok_protocol.trace import TraceStep
from ok_worker.box import Image
from ok_worker.context.clock import PretendClock
from ok_worker.context.control import RunControl
from ok_worker.context.executor import Executor
from ok_worker.context.options import TaskOptions
from ok_worker.context.screenshots import Screenshots
from ok_worker.context.task_context import Activity
from ok_worker.context.trace import Trace
from ok_worker.devices.device import Capture
from ok_worker.devices.images import ImageDevice, Still, layers_in
from ok_worker.loading.application import set_up_application
from ok_worker.loading.config import default_reference, read_config, settings_of
from ok_worker.loading.failures import brief
from ok_worker.loading.lifecycle import construct, initialise, make_current
from ok_worker.loading.plugin_imports import enable_plugin_imports
from ok_worker.loading.plugins import plugin_folders, read_plugin
from ok_worker.task.base import BaseTask
from ok_worker.testing.answers import PictureAnswers, SavedElements
from ok_worker.vision.features.coco import client_of
from ok_worker.vision.features.feature_set import FeatureSet
from ok_worker.vision.images import bgr, read_image

enable_plugin_imports()


Picture = str | os.PathLike[str] | Image


class Harness:
    """Makes tasks that see the pictures you set. Sleeps and time-outs take no real time.

        harness = Harness()
        harness.set_image("ok_templates/settings.png")
        harness.task(EnableOptionTask).save()
        assert harness.inputs == [{"action": "click", "at": [412, 300], "button": "left"}]

    `config` is a dict or `module:attribute`; by default, the project's. Saved options are neither
    read nor written. The `language` is the config's `locale`, or else "zh_CN", as in ok-script.
    """

    def __init__(
        self,
        config: Mapping[str, Any] | str | None = None,
        root: str | os.PathLike[str] = ".",
        language: str | None = None,
    ) -> None:
        self.root = root = Path(root).resolve()
        if str(root) not in sys.path:
            sys.path.insert(0, str(root))
        if not isinstance(config, Mapping):
            config = read_config(root, config or default_reference(root))
        settings = settings_of(config)
        self.inputs: list[dict[str, Any]] = []  # what the tasks would have sent, in order
        clock = PretendClock()
        self.device = ImageDevice(clock.now, lambda seconds: self.executor.rest(seconds))
        self.executor = context = Executor(root, settings, clock, RunControl(), lambda: self.device)
        self.answers: dict[str, Any] = {}  # what "copy_text", "clipboard" and "read_table" return
        context.answers = PictureAnswers(self.answers)
        context.elements = SavedElements(self.device, context.frames)
        self._scratch = tempfile.TemporaryDirectory(prefix="ok-test-")
        context.screenshots = Screenshots(context.redactor, Path(self._scratch.name))
        context.activity = Activity(
            Path(self._scratch.name), 0, Trace(self._note, takes_typed_text=True)
        )
        set_up_application(context, config, language or settings.locale or "zh_CN")
        plugins = [read_plugin(folder) for folder in plugin_folders(root)]
        files = context.features.files | {f"{p.name}/": p.features for p in plugins}
        context.features = FeatureSet(files, settings.template_matching)
        registered = settings.onetime_tasks + settings.trigger_tasks
        registered += [task for plugin in plugins for task in plugin.tasks]
        for module, name in registered:
            with _excusing(f"{module}.{name}"):
                task = construct(getattr(importlib.import_module(module), name), context)
                initialise(task)
                context.tasks.append(task)
        for task in context.tasks:
            with _excusing(task.name):
                task.post_init()

    def task[Task: BaseTask](
        self, cls: type[Task], params: Mapping[str, Any] | None = None
    ) -> Task:
        """A new, initialised task. `params` overrides its options."""
        return self._create(cls, lambda options: options.declared(params or {}))

    def recorded_task[Task: BaseTask](self, cls: type[Task], options: Mapping[str, Any]) -> Task:
        """Like `task`, with a past run's options, some of which the task may since have dropped."""
        return self._create(cls, lambda own: {key: options[key] for key in own if key in options})

    def set_image(self, image: Picture) -> None:
        """Show a picture: a BGR array, or a file's path from the project's folder."""
        self.set_images(image)

    def set_images(self, *images: Picture) -> None:
        """Show the next picture at each new frame, which follows input, a sleep or a wait."""
        self.device.show([self._still(image) for image in images])
        self.executor.frames.expire()
        self.executor.rescaling.forget()

    def close(self) -> None:
        """Remove the screenshots and artifacts that the tasks made."""
        self.executor.exit_event.set()
        self.executor.screenshots.finish()
        self._scratch.cleanup()

    def _still(self, image: Picture) -> Still:
        if isinstance(image, np.ndarray):
            return Still(Capture(bgr(image).copy(), (image.shape[1], image.shape[0])))
        pixels = read_image(self.root / image)
        client = client_of(self.root / image) or (pixels.shape[1], pixels.shape[0])
        listed = elements_file(self.root / image)
        elements = json.loads(listed.read_bytes()) if listed.exists() else None
        return Still(Capture(pixels, client, layers_in(pixels, client)), elements=elements)

    def _create[Task: BaseTask](
        self, cls: type[Task], choose: Callable[[TaskOptions], Mapping[str, Any]]
    ) -> Task:
        task = construct(cls, self.executor)
        initialise(task, lambda options: options.update(choose(options)))
        task.post_init()
        make_current(self.executor, task)
        return task

    def _note(self, step: TraceStep) -> None:
        if step["kind"] == "input" and not step.get("inner"):
            self.inputs.append(
                {k: v for k, v in step["input"].items() if k not in ("length", "check")}
            )


@contextlib.contextmanager
def _excusing(name: str) -> Iterator[None]:
    """As in a worker, one broken registered task does not stop the others."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 (project code)
        logging.getLogger("ok").error("%s did not load: %s", name, brief(error))
