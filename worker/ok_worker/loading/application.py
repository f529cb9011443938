"""Setting up what a project's config declares for all its tasks, before any of them is made."""

import importlib
import logging
from collections.abc import Mapping
from typing import Any

from ok.globals import og
from ok_protocol.errors import Code, Refusal
from ok_worker.context.executor import Executor
from ok_worker.context.global_options import ConfigOption, GlobalOptions
from ok_worker.context.language import LanguageChoice, Translations
from ok_worker.context.options import OptionError, OptionFile
from ok_worker.loading.failures import brief, format_traceback

log = logging.getLogger("ok")


def set_up_application(
    context: Executor, config: Mapping[str, Any], language: str | None = None
) -> None:
    """Tests give a `language`. For them, nothing that a person has saved is read or written."""
    app, root, settings = context.app, context.root, context.settings

    def file_of(name: str) -> OptionFile | None:
        return (
            None if language else OptionFile(root / settings.config_folder / f"{name}.json", root)
        )

    declared = list(config.get("global_configs") or [])
    if not all(isinstance(each, ConfigOption) for each in declared):
        raise Refusal(Code.BAD_CONFIG, "Fix the config: global_configs is a list of ConfigOption.")
    try:
        app.language = Translations(
            root, settings, language or LanguageChoice(root, settings).in_use
        )
    except OptionError as error:
        raise Refusal(Code.BAD_CONFIG, str(error)) from None
    app.config = context.config = dict(config)
    app.global_config = GlobalOptions(declared, file_of, context.secrets.register_secret)
    og.describe(context)
    for key, arguments in (("my_app", [app.exit_event]), ("scene", [])):
        if named := getattr(settings, key):
            try:
                setattr(app, key, getattr(importlib.import_module(named[0]), named[1])(*arguments))
            except BaseException as error:  # noqa: BLE001 (project code; the tasks are still listed)
                log.error("%s", format_traceback(error))
                app.problem = f"The config's {key}, {'.'.join(named)}, did not load: {brief(error)}"
            og.my_app = app.my_app
