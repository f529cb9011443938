"""`og`, through which ok-script's applications reach the runtime from anywhere."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ok_worker.context.application import Application
    from ok_worker.context.executor import DeviceManager, Executor
    from ok_worker.context.global_options import GlobalOptions


class OkGlobals:
    """Filled in before tasks are made. The runtime writes to it, and never reads it."""

    app: Application | None = None
    executor: Executor | None = None
    device_manager: DeviceManager | None = None
    global_config: GlobalOptions | None = None
    exit_event: threading.Event | None = None
    config: Mapping[str, Any] | None = None
    my_app: Any = None
    use_dml = False

    def describe(self, executor: Executor) -> None:
        from ok.util.config import Config

        self.app, self.executor, self.config = executor.app, executor, executor.config
        self.device_manager, self.global_config = executor.device_manager, executor.global_config
        self.exit_event, self.my_app = executor.exit_event, None
        Config.config_folder = executor.settings.config_folder

    @property
    def app_path(self) -> str:
        """The project's folder."""
        return str(self.executor.root if self.executor else Path.cwd())


og = OkGlobals()
