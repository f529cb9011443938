"""What a project's tasks share besides the screen. It is a task's `app`, and `og.app`."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ok_protocol.settings import Settings
from ok_worker.context.global_options import GlobalOptions
from ok_worker.context.language import Locale, Translations


class BaseScene:
    """Answers about the current frame that tasks share. Name a subclass as the config's `scene`."""

    def reset(self) -> None:
        """Override it to forget them. It is called whenever the frame is dropped."""


class Application:
    """Owns the language, the global options, and the objects that the config names."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self.config: Mapping[str, Any] = {}
        self.debug, self.title, self.version = settings.debug, settings.gui_title, settings.version
        self.exit_event = threading.Event()  # set when the worker leaves
        self.language = Translations(root, settings, "en_US")
        self.global_config = GlobalOptions([], lambda name: None, lambda secret: None)
        self.my_app: Any = None
        self.scene: BaseScene | None = None
        self.problem: str | None = None  # why one of those two did not load

    @property
    def locale(self) -> Locale:
        return self.language.locale

    def tr(self, text: str) -> str:
        """A text in the project's language, or as it is if the catalogue lacks it."""
        return self.language.tr(text)

    def reset_scene(self) -> None:
        if self.scene is not None:
            self.scene.reset()

    def require_valid(self) -> None:
        """Raise if no task should run, because of something that they all share."""
        if self.problem:
            raise RuntimeError(self.problem)
        for group in self.global_config.groups.values():
            group.values.refresh()
            group.values.require_valid()
