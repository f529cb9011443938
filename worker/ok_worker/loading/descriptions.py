"""Tasks and global options as the supervisor is told of them, for agents and the console."""

from collections.abc import Iterable

from ok_protocol.messages import GLOBAL_PREFIX, TaskInfo
from ok_worker.context.application import Application
from ok_worker.context.global_options import BASIC, BASIC_DEFAULTS, ConfigOption
from ok_worker.context.options import TaskOptions, choices_of
from ok_worker.loading.results import plain
from ok_worker.task.base import BaseTask


def describe_task(info: TaskInfo, task: BaseTask) -> None:
    app = task.executor.app
    info.enabled = bool(task.enabled)
    info.paused = task.executor.paused and task.executor.current_task is task
    info.info = {str(key): plain(value) for key, value in list(task.info.items())[:50]}
    info.group = task.group_name and str(task.group_name)
    info.instructions = task.instructions and str(task.instructions)
    languages = task.supported_languages
    info.hidden = not task.visible or bool(languages and app.locale not in languages)
    _add_options(info, app, task, task.config, task.default_config)


def describe_groups(app: Application) -> list[TaskInfo]:
    described = []
    for name, group in list(app.global_config.groups.items()):
        keys = group.declared.default_config
        if shown := [key for key in keys if name != BASIC or key not in BASIC_DEFAULTS]:
            described.append(TaskInfo(task_id=GLOBAL_PREFIX + name, name=name, kind="global"))
            _add_options(described[-1], app, group.declared, group.values, shown)
    return described


def _add_options(
    info: TaskInfo,
    app: Application,
    owner: BaseTask | ConfigOption,
    values: TaskOptions,
    keys: Iterable[str],
) -> None:
    info.name, info.description = str(owner.name), str(owner.description)
    links = {k for k, kind in owner.config_type.items() if kind and kind.get("type") == "global"}
    shown = [key for key in keys if not key.startswith("_") and key not in links]
    masked = values.shown({key: values.get(key) for key in shown})
    info.options = {key: plain(value) for key, value in masked.items()}
    info.secret_options, info.error = sorted(values.secret), values.problem
    info.invalid_options = list(values.invalid)
    info.option_help = {key: str(owner.config_description.get(key, "")) for key in shown}
    choices = {key: choices_of(owner.config_type, key) for key in shown}
    info.option_choices = {key: list(map(plain, each)) for key, each in choices.items() if each}
    texts = [info.name, info.description, info.group, info.instructions, *shown, *info.info]
    texts += [*info.option_help.values(), *(c for each in choices.values() for c in each)]
    info.translations = {t: app.tr(t) for t in texts if isinstance(t, str) and app.tr(t) != t}
