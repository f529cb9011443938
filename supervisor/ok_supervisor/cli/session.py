"""Running tasks from a command: through the project's live supervisor, or one of our own."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ok_protocol.environment import callers_environment
from ok_supervisor.api.client import Client
from ok_supervisor.app.options import ServeOptions
from ok_supervisor.app.signals import noting_signals
from ok_supervisor.cli.common import EXIT_CODES
from ok_supervisor.project import Project

Record = dict[str, Any]


class Session:
    def __init__(self, client: Client, stop_wanted: Callable[[], bool] = lambda: False) -> None:
        self.call = client.call
        self.interrupted = False
        self._stop_wanted = stop_wanted

    def start_task(self, name: str, **options: Any) -> Record:
        """The run sees this command's environment, whichever supervisor takes it."""
        # Until the answer comes we do not know the run's id, and so could not cancel it.
        with noting_signals(lambda: setattr(self, "interrupted", True)):
            record: Record = self.call(
                "start_task", name=name, environment=callers_environment(), **options
            )
        return record

    def finish(self, record: Record, tick: Callable[[], None] = lambda: None) -> Record:
        """Wait for a run to end. Ctrl-C cancels it and waits for its cleanup."""
        try:
            while record["state"] not in EXIT_CODES and not (
                self.interrupted or self._stop_wanted()
            ):
                record = self.call("get_run_status", run_id=record["run_id"], wait=0.2)
                tick()
        except KeyboardInterrupt:
            self.interrupted = True  # the run may yet succeed, and no other may follow it
        while record["state"] not in EXIT_CODES:
            record = self.call("stop_task", run_id=record["run_id"], wait=50)
            tick()
        return record


@contextlib.contextmanager
def open_session(project: Project, config: bytes | None = None) -> Iterator[Session]:
    """A `config` of its own, packed by `given_config`, needs a supervisor of its own."""
    if not config and (live := Client.serving(project)):
        yield Session(live)
        return

    from ok_supervisor.app.start import supervise

    with supervise(project, ServeOptions("command", config=config)) as supervisor:
        if error := supervisor.core.boot_error:
            raise error
        yield Session(supervisor.client, supervisor.stop_wanted.is_set)
