"""One attempt at a task, from its source to its outcome."""

import contextlib
import importlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

from ok_protocol.masking import count_secrets
from ok_protocol.messages import Attempt, Failing, Outcome
from ok_protocol.settings import MAIN
from ok_protocol.states import Phase, State
from ok_protocol.trace import StepDetails, read_trace
from ok_worker.context.global_options import BASIC
from ok_worker.context.options import TaskOptions
from ok_worker.context.source_code import compile_source
from ok_worker.context.task_context import Activity, TaskContext
from ok_worker.context.trace import FileTrace, Trace
from ok_worker.errors import TaskDisabledException
from ok_worker.jobs.act import Act
from ok_worker.jobs.evidence import examine
from ok_worker.jobs.triggers import call_until_stopped
from ok_worker.loading import lifecycle
from ok_worker.loading.background import BackgroundMonitor
from ok_worker.loading.failures import brief, format_traceback
from ok_worker.loading.project import LoadedProject
from ok_worker.loading.results import store_result
from ok_worker.task.application import EXIT_AFTER
from ok_worker.task.base import BaseTask
from ok_worker.task.hooks import call_hook, check_synchronous

log = logging.getLogger("ok")

_MODULE = "ok_task_file"
# For searching the queued frames for secrets. A frame that was not searched is never saved.
_FLUSH_TIMEOUT_S, _CANCELLED_FLUSH_TIMEOUT_S = 30, 1


class AttemptRunner:
    """Makes one attempt at a time, and sees that its cleanup and evidence follow however it ends."""

    def __init__(self, project: LoadedProject) -> None:
        self.leftover_threads: list[threading.Thread] = []
        self._context, self._registry = project.context, project.registry
        self._sources, self._session = project.sources, project.session
        self._ask = project.supervisor.ask

    def run(self, job: Attempt, tell: Callable[[Failing], None]) -> Outcome:
        context, directory = self._context, Path(job.directory)
        outcome = Outcome(state=State.SUCCEEDED)
        with contextlib.ExitStack() as cleanup:
            trace = Trace() if job.person else self._open_trace(directory, cleanup)
            trace.begin(job.number)
            context.activity = Activity(directory, context.clock.now(), trace)
            outcome.notes = context.activity.notes
            context.answers.begin()
            cleanup.callback(self._tidy_up)
            monitor = BackgroundMonitor(context)
            cleanup.enter_context(monitor.install_hooks())
            own: list[BaseTask] = []  # an instance that ends with this attempt
            with self._judging(job, outcome):
                context.control.enter(Phase.LOADING)
                context.check()
                task = self._load(job, outcome, own, monitor, cleanup)
                lifecycle.make_current(context, task)
                context.on_task_change()
                details = _options_for_replay(task) | {"hooks": job.hooks}
                context.record("start", task.name, frame=None, **details)
                context.control.enter(Phase.PREPARING)
                if job.restart:
                    self._end_applications()
                for name in [MAIN, *context.settings.targets] if job.retry else []:
                    self._session.end_application(name, only_ours=True)
                context.aim_at_target(job.target)
                self._session.prepare()
                context.interaction.on_run()
                if job.until_stopped:
                    call_until_stopped(context, task)
                result = lifecycle.perform(context, task, hooks=job.hooks)
                outcome.result = store_result(
                    result, directory / job.result_file(job.number), context.note
                )
                as_saved = job.exit_after == "as_saved" and task.config.get(EXIT_AFTER)
                if as_saved or job.exit_after == "always":
                    outcome.exit_after = True
                    self._session.close_target()
            outcome.phase = context.control.phase
            if outcome.state is State.FAILED:
                tell(Failing(outcome=outcome))
            context.control.enter(Phase.CLEANUP)
            context.aim_at_target(MAIN)
            with self._judging(job, outcome):
                self._session.release()  # first, in case on_destroy hangs
                for task in own:
                    call_hook(task.on_destroy, "on_destroy")
            lifecycle.make_current(context, None)  # its threads can send no more input
            if outcome.state is State.SUCCEEDED:
                monitor.wait_for_completion(context.settings.worker.stop_grace)
            monitor.close_unstarted_coroutines()
            if outcome.state is State.SUCCEEDED:
                with self._judging(job, outcome):
                    monitor.raise_first_error()
            monitor.note_unfinished_work()
            self.leftover_threads = monitor.list_running_threads()
        outcome.stale_sources = self._registry.stale_sources()
        for path in outcome.stale_sources:
            log.warning("%s has changed, and its old version is in use. Call reload_tasks.", path)
        return outcome

    def _load(
        self,
        job: Attempt,
        outcome: Outcome,
        own: list[BaseTask],
        monitor: BackgroundMonitor,
        cleanup: contextlib.ExitStack,
    ) -> BaseTask:
        context = self._context

        def give_params(options: TaskOptions) -> None:
            outcome.params = options.shown(job.params)
            cleanup.enter_context(options.overridden(job.params))

        self._registry.refresh_features()
        context.frames.recent.clear()
        context.rescaling.forget()
        context.frames.note_input()  # whatever happened since the last run, we did not see it
        self._sources.use_siblings(Path(job.file_path).parent if job.file_path else None)
        for other in context.tasks:  # its own are loaded below, where a fault fails the run
            with contextlib.suppress(Exception):
                other.config.load()
        is_built_in = job.act is not None or job.person
        if not is_built_in:
            context.app.require_valid()
        if job.task_id:
            task = self._registered(job.task_id, outcome)
            monitor.exclude_running_threads()
            task.info = {}
            task.config.load()
            task.config.require_valid()
            give_params(task.config)
            _note_unknown_options(context, task)
            return task
        cls = None if is_built_in else self._compile(job, cleanup)
        monitor.exclude_running_threads()
        task = lifecycle.construct(cls, context) if cls else self._built_in(job, outcome, cleanup)
        own.append(task)
        cleanup.callback(lifecycle.stop_handler, task)
        cleanup.callback(setattr, context, "text_fixes", dict(context.text_fixes))
        lifecycle.initialise(task, give_params)
        call_hook(task.post_init, "post_init")
        return task

    def _registered(self, task_id: str, outcome: Outcome) -> BaseTask:
        registry = self._registry
        if registry.needs_reload(registry.get(task_id)):
            registry.reload([task_id])
        entry = registry.get(task_id)
        assert entry.task
        if source := self._sources.loaded.get(entry.module):
            outcome.file_path, outcome.source_sha256 = source.path, source.sha256
        check_synchronous(type(entry.task))
        return entry.task

    def _built_in(self, job: Attempt, outcome: Outcome, cleanup: contextlib.ExitStack) -> BaseTask:
        """The task behind Take control, or behind `act`."""
        if job.person:
            from ok_worker.recording.control import Control  # which few workers need

            control = lifecycle.construct(Control, self._context)
            control.ask, control.records = self._ask, job.person == "record"
            return control
        act = lifecycle.construct(Act, self._context)
        act.lines = job.act or []
        cleanup.callback(setattr, outcome, "result", act.done)  # also if a step fails
        return act

    def _end_applications(self) -> None:
        settings = self._context.settings
        if not (names := [n for n in (MAIN, *settings.targets) if settings.target(n).launch]):
            raise ValueError(
                "fresh needs a 'launch' in the config, to start the application again."
            )
        for name in names:
            self._session.end_application(name)

    def _compile(self, job: Attempt, cleanup: contextlib.ExitStack) -> type[BaseTask]:
        assert job.file_path
        importlib.invalidate_caches()  # a helper may have been written a moment ago
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        cleanup.callback(sys.modules.pop, _MODULE, None)
        module.__file__ = job.file_path
        exec(compile_source(job.source, job.file_path), vars(module))
        cls = lifecycle.task_class(vars(module))
        check_synchronous(cls)
        return cls

    @contextlib.contextmanager
    def _judging(self, job: Attempt, outcome: Outcome) -> Iterator[None]:
        """Record the first thing that goes wrong. Later ones go to the log and the notes."""
        context = self._context

        def picture() -> Path | None:
            on_screen = context.control.phase not in (Phase.LOADING, Phase.PREPARING)
            return Path(job.directory, job.failure_frame(job.number)) if on_screen else None

        try:
            yield
        except TaskDisabledException as error:
            if outcome.state is State.SUCCEEDED:
                outcome.state, outcome.error = State.CANCELLED, context.control.cancelled_because
                outcome.failure = examine(context, error, picture())
        except BaseException as error:  # noqa: BLE001 (nothing that a task raises ends the worker)
            log.error("%s", format_traceback(error).rstrip())
            if outcome.state is State.SUCCEEDED:
                outcome.state, outcome.phase = State.FAILED, context.control.phase
                outcome.error, outcome.failure = brief(error), examine(context, error, picture())
            else:
                context.note(f"Cleanup failed too: {brief(error)}")

    def _open_trace(self, directory: Path, cleanup: contextlib.ExitStack) -> Trace:
        if self._context.settings.worker.trace:
            with contextlib.suppress(OSError):
                trace = FileTrace(directory, self._context.redactor)
                cleanup.callback(self._close_trace, trace)
                return trace
        return Trace()

    def _close_trace(self, trace: FileTrace) -> None:
        control, start_time = self._context.control, time.monotonic()

        def check_progress() -> None:
            control.beat()
            timeout = _CANCELLED_FLUSH_TIMEOUT_S if control.cancelled.is_set() else _FLUSH_TIMEOUT_S
            if count_secrets(on_screen=True) and time.monotonic() - start_time > timeout:
                trace.drop_queued_frames()

        trace.flush(check_progress)
        trace.close()
        if trace.dropped:  # these go in even if the task has used up the notes
            self._context.activity.notes[:0] = read_trace(trace.directory).losses

    def _tidy_up(self) -> None:
        context = self._context
        # First, so that no thread presses anything afterwards.
        lifecycle.make_current(context, None)
        with context.inputs.turn():
            self._session.release()
        context.screenshots.finish(context.control.beat)
        context.redactor.rescan_files(context.control.beat)
        context.aim_at_target(MAIN)
        context.activity.trace = Trace()
        with contextlib.suppress(OSError):  # the folder was moved, which the supervisor reports
            os.chdir(context.root)


def _note_unknown_options(context: TaskContext, task: BaseTask) -> None:
    groups = context.app.global_config.groups
    shared_options = [group.values for name, group in groups.items() if name != BASIC]
    for options in (task.config, *shared_options):
        for message in options.describe_unknown_keys():
            context.note(message)


def _options_for_replay(task: BaseTask) -> StepDetails:
    """Numbers, switches and choices. Free text may be a password, so it is only named."""
    changed = {k: v for k, v in task.config.items() if v != task.default_config.get(k, v)}
    kinds = task.config_type.items()
    chosen = {key for key, kind in kinds if isinstance(kind, dict) and "options" in kind}
    shown = {k: v for k, v in task.config.items() if isinstance(v, int | float) or k in chosen}
    shown = {key: value for key, value in shown.items() if key not in task.config.secret}
    return {"options": shown, "withheld": [key for key in changed if key not in shown]}
