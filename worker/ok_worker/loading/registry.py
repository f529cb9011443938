"""The registered tasks: loading them, and replacing them all or not at all."""

import contextlib
import importlib
import logging
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ok_protocol.messages import TaskInfo
from ok_protocol.text import suggest
from ok_worker.context.executor import Executor
from ok_worker.context.options import OptionFile, TaskOptions
from ok_worker.errors import ContractError
from ok_worker.loading.descriptions import describe_task
from ok_worker.loading.failures import brief, format_traceback, locate
from ok_worker.loading.lifecycle import construct, finish, initialise
from ok_worker.loading.option_files import OptionFiles
from ok_worker.loading.plugin_imports import PLUGINS
from ok_worker.loading.plugins import Plugin, package_of, plugin_folders, read_plugin
from ok_worker.loading.sources import Sources
from ok_worker.task.base import BaseTask, TriggerTask
from ok_worker.task.hooks import call_hook
from ok_worker.vision.features.feature_set import FeatureSet

log = logging.getLogger("ok")


class UnknownTask(LookupError):
    pass


@dataclass
class Entry:
    module: str
    class_name: str  # empty for a plugin whose manifest cannot be read
    kind: Literal["onetime", "trigger"] = "onetime"
    folder: Path | None = None  # of its plugin
    plugin: Plugin | None = None
    task: BaseTask | None = None
    error: str | None = None

    @property
    def task_id(self) -> str:
        return f"{self.module}.{self.class_name}".rstrip(".")

    def owns(self, module: str) -> bool:
        """Whether a module is reloaded with this task."""
        if self.folder:
            return f"{module}.".startswith(f"{package_of(self.folder)}.")
        return module == self.module


class Registry:
    """Owns the instances of the registered tasks, from their loading to their `on_destroy`."""

    def __init__(self, context: Executor, sources: Sources) -> None:
        self._context, self._sources = context, sources
        settings, context.option_file_of = context.settings, self._option_file
        listed = [Entry(*pair) for pair in settings.onetime_tasks]
        listed += [Entry(*pair, "trigger") for pair in settings.trigger_tasks]
        self.entries = list({entry.task_id: entry for entry in listed}.values())
        for folder in plugin_folders(context.root):
            broken = Entry(package_of(folder), "", folder=folder)
            with _noting_failure(broken):
                self.entries += _entries_of(folder)
            self.entries += [broken] if broken.error else []
        self.refresh_features()
        for entry in (entry for entry in self.entries if entry.class_name):
            with _noting_failure(entry):
                self._create(entry)
        self._publish(self.entries)
        for entry in self.entries:
            with _noting_failure(entry):
                if entry.task:
                    call_hook(entry.task.post_init, "post_init")
        self._publish(self.entries)

    def get(self, task_id: str) -> Entry:
        for entry in self.entries:
            if entry.task_id == task_id:
                return entry
        hint = suggest(task_id, (entry.task_id for entry in self.entries))
        raise UnknownTask(f"{task_id!r} is no longer registered. {hint}")

    def owns(self, module: str) -> bool:
        return any(entry.owns(module) for entry in self.entries)

    def needs_reload(self, entry: Entry) -> bool:
        return not entry.task or bool(self._sources.changed(entry.owns))

    def stale_sources(self) -> list[str]:
        manifests = {entry.plugin.source for entry in self.entries if entry.plugin}
        stale = [*self._sources.changed(self.owns).values(), *(m for m in manifests if m.changed)]
        return sorted(source.path for source in stale)

    def retry_broken(self) -> None:
        """Give each task that did not load another chance; it has no old version to keep."""
        for entry in [entry for entry in self.entries if not entry.task]:
            if not any(other.task and other.owns(entry.module) for other in self.entries):
                with _noting_failure(entry):
                    self.reload([entry.task_id])

    def reload(self, task_ids: list[str] | None) -> list[Entry]:
        """Replace these tasks, with all that share their modules or plugins. Returns the new."""
        importlib.invalidate_caches()
        chosen = self.entries if task_ids is None else [self.get(each) for each in task_ids]
        old = [entry for entry in self.entries if any(c.owns(entry.module) for c in chosen)]
        folders = list(dict.fromkeys(entry.folder for entry in old if entry.folder))
        new = [replace(entry, task=None, error=None) for entry in old if not entry.folder]
        for folder in plugin_folders(self._context.root) if task_ids is None else folders:
            new += _entries_of(folder)

        def modules() -> set[str]:
            names = {*sys.modules, *self._sources.loaded}
            names = {n for n in names if n in self._sources.loaded or n.startswith(f"{PLUGINS}.")}
            return {name for name in names if any(entry.owns(name) for entry in old + new)}

        def guarded(entry: Entry) -> contextlib.AbstractContextManager[None]:
            """A task that was broken, and only shares a file with the chosen, may stay broken."""
            excused = any(e.task_id == entry.task_id and not (e.task or e in chosen) for e in old)
            return _noting_failure(entry) if excused else contextlib.nullcontext()

        before, taken = self.entries, self._sources.forget(modules())
        order = {entry.task_id: position for position, entry in enumerate(before)}
        kept = [entry for entry in before if entry not in old]
        try:
            self.entries = sorted(
                kept + new, key=lambda entry: order.get(entry.task_id, len(order))
            )
            self.refresh_features()
            for entry in new:
                with guarded(entry):
                    self._create(entry)
            self._publish(self.entries)
            for entry in new:
                with guarded(entry):
                    if entry.task:
                        call_hook(entry.task.post_init, "post_init")
            self._publish(self.entries)
        except BaseException:
            destroy(new)
            self._sources.forget(modules())
            self._sources.restore(taken)
            self._publish(before)
            self.refresh_features()
            raise
        self._sources.mark_dependants(set(taken))
        destroy(old)
        return new

    def refresh_features(self) -> None:
        context, current = self._context, self._context.features
        files = {"": current.files[""]}
        files |= {f"{e.plugin.name}/": e.plugin.features for e in self.entries if e.plugin}
        if files != current.files or current.outdated:
            context.features = FeatureSet(files, current.settings)

    def describe(self, entry: Entry) -> TaskInfo:
        source = self._sources.loaded.get(entry.module)
        info = TaskInfo(
            task_id=entry.task_id,
            name=entry.class_name or entry.module,
            file_path=source.path
            if source
            else getattr(sys.modules.get(entry.module), "__file__", None),
            kind=entry.kind,
            plugin_title=entry.plugin.manifest.script_name if entry.plugin else None,
            plugin=entry.plugin.name if entry.plugin else getattr(entry.folder, "name", None),
            error=entry.error,
        )
        try:
            if entry.task:
                describe_task(info, entry.task)
        except Exception as error:  # noqa: BLE001 (a task's attributes may be anything)
            info.error = f"Its name, options or info cannot be shown: {brief(error)}"
        return info

    def _create(self, entry: Entry) -> None:
        module = importlib.import_module(entry.module)
        cls = getattr(module, entry.class_name, None)
        if not (isinstance(cls, type) and issubclass(cls, BaseTask)):
            classes = [name for name, value in vars(module).items() if isinstance(value, type)]
            raise ContractError(
                f"{entry.module} has no subclass of BaseTask named {entry.class_name!r}. "
                + suggest(entry.class_name, classes)
            )
        if issubclass(cls, TriggerTask):
            entry.kind = "trigger"
        elif entry.kind == "trigger":
            raise ContractError(
                f"{entry.task_id} is in trigger_tasks, so derive it from TriggerTask."
            )
        entry.task = task = construct(cls, self._context)
        initialise(task)

    def _option_file(self, task: BaseTask) -> OptionFile | None:
        entry = next((entry for entry in self.entries if entry.task is task), None)
        if not entry:
            return None
        root = self._context.root
        folder = (
            root
            / self._context.settings.config_folder
            / (entry.plugin.name if entry.plugin else "")
        )
        namesakes = {
            each.task_id: task.default_config if each is entry else self._declared_options(each)
            for each in self.entries
            if (each.class_name, each.folder) == (entry.class_name, entry.folder)
        }
        return OptionFiles(folder, root).of(entry.task_id, namesakes)

    def _declared_options(self, entry: Entry) -> Collection[str] | None:
        """Those of its class. One that sets them in `__init__`, or is broken, does not say."""
        with contextlib.suppress(Exception):
            cls = getattr(importlib.import_module(entry.module), entry.class_name)
            return list(cls.default_config)
        return None

    def refresh_options(self) -> bool:
        """Take up edits to the options' files. True if what the console shows has changed."""
        changed = False
        groups = self._context.global_config.groups.values()
        own = [getattr(task, "config", None) for task in self._context.tasks]
        for options in [*own, *(group.values for group in groups)]:
            if isinstance(options, TaskOptions):
                with contextlib.suppress(Exception):  # a validator's; it fails that task's next run
                    changed |= options.refresh()
        return changed

    def _publish(self, entries: list[Entry]) -> None:
        self.entries = entries
        self._context.tasks = [entry.task for entry in entries if entry.task]


def destroy(entries: list[Entry]) -> None:
    for entry in entries:
        if entry.task:
            with _noting_failure(replace(entry)):
                finish(entry.task)


def _entries_of(folder: Path) -> list[Entry]:
    plugin = read_plugin(folder)
    return [Entry(*task, folder=folder, plugin=plugin) for task in plugin.tasks]


@contextlib.contextmanager
def _noting_failure(entry: Entry) -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # noqa: BLE001 (one broken task must not hide the others)
        log.error("%s: %s", entry.task_id, format_traceback(error))
        where = locate(error)
        entry.task = None
        entry.error = brief(error) + (f" at {where.file}:{where.line}" if where.file else "")
