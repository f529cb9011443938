"""Doing the supervisor's jobs on a loaded project."""

import contextlib
import logging
from collections.abc import Callable

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import (
    Answer,
    Attempt,
    Failing,
    Job,
    Outcome,
    Query,
    Refused,
    Reload,
    Reply,
    Tasks,
)
from ok_protocol.states import Phase, State
from ok_protocol.text import shorten
from ok_worker.context.language import LanguageChoice
from ok_worker.context.options import OptionError
from ok_worker.context.task_context import Activity
from ok_worker.errors import CaptureException, DisplayError, TemplateError
from ok_worker.jobs import queries
from ok_worker.jobs.attempt import AttemptRunner
from ok_worker.jobs.triggers import TriggerRunner
from ok_worker.loading.descriptions import describe_groups
from ok_worker.loading.failures import brief, format_traceback, locate
from ok_worker.loading.project import LoadedProject
from ok_worker.loading.registry import UnknownTask, destroy

log = logging.getLogger("ok")

_CODES: list[tuple[type[BaseException], Code]] = [
    (DisplayError, Code.NO_DISPLAY),
    (CaptureException, Code.NO_TARGET),
    (TemplateError, Code.BAD_TEMPLATE),
    (OSError, Code.STORAGE),
    (OptionError, Code.BAD_ARGUMENT),
    (UnknownTask, Code.UNKNOWN_TASK),
]


class JobRunner:
    """Turns each job into its reply. The worker's loop hands it one at a time."""

    def __init__(self, project: LoadedProject) -> None:
        self.project, self.triggers = project, TriggerRunner(project)
        self._context, self._registry = project.context, project.registry
        self._attempts = AttemptRunner(project)
        self._languages = LanguageChoice(self._context.root, project.settings)

    def outdated(self, job: Job) -> str | None:
        """Why only a fresh worker would do this job right, if that is so."""
        threads = self._attempts.leftover_threads if isinstance(job, Attempt) else []
        if any(thread.is_alive() for thread in threads):
            return "an earlier task left a thread running"
        return self.project.outdated(job)

    def run(self, job: Attempt, tell: Callable[[Failing], None]) -> Outcome:
        self.triggers.latest_steps.clear()
        self._context.secrets.register_earlier_secrets()
        return self._attempts.run(job, tell)

    def tasks(self, *, with_pages: bool = False) -> Tasks:
        entries = self._registry.entries
        pages = {e.plugin.name: e.plugin.page for e in entries if e.plugin and e.plugin.page}
        tasks = list(map(self._registry.describe, entries))
        for info, entry in zip(tasks, entries, strict=True):
            info.failure = self.triggers.failures.get(type(entry.task)) if info.enabled else None
        app, choice = self._context.app, self._languages
        return Tasks(
            tasks=tasks,
            groups=describe_groups(app),
            locale=app.locale,
            languages=choice.offered if with_pages else None,
            language=choice.chosen if with_pages else None,
            paused=self._context.paused,
            pages=pages if with_pages else None,
        )

    def reload(self, job: Reload) -> Outcome:
        control = self._context.control
        if control.cancelled.is_set():
            return Outcome(state=State.CANCELLED)
        control.enter(Phase.RELOADING)
        self.project.sources.use_siblings(None)
        outcome = Outcome(state=State.SUCCEEDED, phase=Phase.RELOADING)
        try:
            entries = self._registry.reload(job.task_ids)
            fields = {"task_id", "name", "file_path", "kind", "plugin", "enabled"}
            outcome.result = [
                self._registry.describe(e).model_dump(include=fields) for e in entries
            ]
        except BaseException as error:  # noqa: BLE001 (project code)
            log.error("%s", format_traceback(error).rstrip())
            outcome.state, outcome.failure = State.FAILED, locate(error)
            outcome.error = f"{brief(error)}. Nothing was replaced; the old tasks stay registered."
            if down := [entry.task_id for entry in self._registry.entries if not entry.task]:
                outcome.error += f" These have none, and cannot run until fixed: {', '.join(down)}."
        outcome.stale_sources = self._registry.stale_sources()
        return outcome

    def answer(self, job: Query) -> Reply:
        context = self._context
        context.activity = Activity(context.root / "logs", context.clock.now())
        try:
            context.secrets.register_earlier_secrets()
            return Answer(value=queries.answer(job.question, self.project, self.triggers))
        except BaseException as error:  # noqa: BLE001 (it becomes the caller's error)
            if isinstance(error, DisplayError):
                self.project.session.close()
            if isinstance(error, Refusal):
                return Refused(code=error.code, message=error.message)
            for kind, code in _CODES:
                if isinstance(error, kind):
                    return Refused(code=code, message=shorten(str(error), 10_000))
            log.error("%s", format_traceback(error))
            return Refused(code=Code.INTERNAL, message=f"{brief(error)}. See logs/app.log.")

    def close(self) -> None:
        self._context.control.enter(Phase.CLEANUP)
        self.project.session.release()
        self._context.exit_event.set()
        destroy(self._registry.entries)
        with contextlib.suppress(Exception):  # project code, and we are leaving anyway
            self._context.interaction.on_destroy()
        self.project.session.close()
        self._context.screenshots.finish()
