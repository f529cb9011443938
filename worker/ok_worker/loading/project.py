"""A project as the worker has loaded it."""

from pathlib import Path

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import OCR_CACHE
from ok_protocol.messages import Attempt, Boot, Job, Reload, RunWanted
from ok_worker.context.clock import Clock
from ok_worker.context.control import RunControl
from ok_worker.context.environment import Environment
from ok_worker.context.executor import Executor
from ok_worker.context.interaction import BaseInteraction
from ok_worker.context.secret_source import SupervisedSecretSource
from ok_worker.context.session import DeviceSession
from ok_worker.context.supervisor import SupervisorProxy
from ok_worker.loading.application import set_up_application
from ok_worker.loading.config import (
    default_reference,
    read_config,
    require_still_there,
    settings_of,
)
from ok_worker.loading.failures import format_traceback
from ok_worker.loading.registry import Registry
from ok_worker.loading.sources import Sources, modules_of_bases


class LoadedProject:
    """Owns a project's config, code, registered tasks and device. The jobs work on it."""

    def __init__(
        self, root: Path, boot: Boot, control: RunControl, supervisor: SupervisorProxy
    ) -> None:
        self.environment = Environment()
        self.environment.use(boot.environment)
        if boot.found_before and not boot.config:
            require_still_there(root, boot.found_before)
        self._named = boot.config
        self.reference = boot.config or default_reference(root)
        self.sources = Sources(root)
        config = read_config(root, self.reference)
        self.settings = settings_of(config)
        self.context = context = Executor(
            root, self.settings, Clock(), control, lambda: self.session.device()
        )
        self.supervisor = supervisor
        if self.settings.worker.trace:
            context.reader.remember_in(root / OCR_CACHE, self.settings.mcp.retention_days)
        context.secrets = SupervisedSecretSource(supervisor, context.root)
        self.session = DeviceSession(context, supervisor, self.environment)
        set_up_application(context, config)
        context.own_interaction = _own_interaction(context)
        self.registry = Registry(context, self.sources)

        def queue(task: object) -> None:
            if not (entry := next((e for e in self.registry.entries if e.task is task), None)):
                raise LookupError("Only a registered task can be started. Add it to onetime_tasks.")
            supervisor.send(RunWanted(task_id=entry.task_id))

        context.on_run_wanted = queue

    def outdated(self, job: Job) -> str | None:
        """What has changed since it was loaded, such that only a fresh worker would do a job right."""
        if not self._named and default_reference(self.context.root) != self.reference:
            return "a config was added or removed"
        if name := self.environment.stale(job.environment):
            return f"the variable {name} was read with another value"
        config_module = (self.reference or "").partition(":")[0]
        changed = self.sources.changed()
        built_on = self._built_on(job) if changed and isinstance(job, Attempt) else set()
        for name, source in changed.items():
            if job.fresh or name in {config_module, *built_on} or not self.registry.owns(name):
                return f"{source.path} changed"
        if not isinstance(job, Reload):  # that reads them itself, and keeps the old on a failure
            for entry in self.registry.entries:
                if entry.plugin and entry.plugin.redefined:
                    return f"{entry.plugin.source.path} changed"
        return None

    def _built_on(self, job: Attempt) -> set[str]:
        """The modules that a task takes code from, less those that are reloaded with it."""
        entry = next((e for e in self.registry.entries if e.task_id == job.task_id), None)
        if not entry:
            return self.sources.reachable(modules_of_bases(job.source))
        return {name for name in self.sources.reachable([entry.module]) if not entry.owns(name)}


def _own_interaction(context: Executor) -> BaseInteraction | None:
    """An instance of the class that `windows.interaction` begins with, if it does."""
    given = (context.config.get("windows") or {}).get("interaction")
    first = next(iter(given), None) if isinstance(given, list | tuple) else given
    if not (isinstance(first, type) and issubclass(first, BaseInteraction)):
        return None
    try:
        return first(context.method, context.method.hwnd_window)
    except Exception as error:  # noqa: BLE001 (project code)
        message = f"windows.interaction could not be made. Fix:\n{format_traceback(error)}"
        raise Refusal(Code.BAD_CONFIG, message) from None
