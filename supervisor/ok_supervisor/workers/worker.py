"""One worker process, from its spawn to its confirmed death."""

import contextlib
import os
import secrets
import signal
import sys
from collections.abc import Callable

import anyio

from ok_protocol.messages import (
    DumpStack,
    Exit,
    Failing,
    Hello,
    Job,
    Message,
    Outcome,
    Reply,
    ToSupervisor,
    Triggers,
    Welcome,
)
from ok_protocol.shared_state import SharedState
from ok_supervisor.system.children import Child, describe_exit
from ok_supervisor.workers.link import WorkerLink
from ok_supervisor.workers.output import Output

EXIT_GRACE = 5


class Worker:
    """Owns one worker process and the messages to and from it."""

    def __init__(
        self,
        child: Child,
        generation: int,
        link: WorkerLink,
        shared: SharedState,
        on_event: Callable[[Worker, ToSupervisor], None],
    ) -> None:
        self.generation = generation
        self.leaving = False
        self.killed_because: str | None = None
        self.failing: Outcome | None = None  # of the current job, from before its cleanup
        self.gone = anyio.Event()  # set once it is dead and what it held has been released
        self._link, self._on_event = link, on_event
        self._secret = secrets.token_hex(32)
        self._greeted = anyio.Event()
        self._replied = anyio.Event()
        self._reply: Reply | None = None
        self._triggers = Triggers(on=False)
        self._child = child
        process = self._child.process
        assert process.stdin and process.stdout
        self.pid = process.pid
        self.output = Output(process.stdout)
        link.admit(self._secret, generation, self._receive)
        welcome = Welcome(
            endpoint=link.endpoint,
            secret=self._secret,
            generation=generation,
            shared=shared.name,
            supervisor_pid=os.getpid(),
        )
        with contextlib.suppress(OSError), process.stdin:  # an early death is told by `outlive`
            process.stdin.write(welcome.model_dump_json().encode())

    @property
    def alive(self) -> bool:
        return self._child.process.returncode is None

    @property
    def usable(self) -> bool:
        return self.alive and not self.leaving

    @property
    def ending(self) -> str:
        """Why the worker is dead, as a sentence."""
        code = self._child.process.returncode
        return self.killed_because or f"The worker {describe_exit(code or 0)}."

    async def outlive(self) -> None:
        """Return once the process, and everything it started, is dead."""
        await self._child.wait()
        self._link.dismiss(self._secret, self.generation)

    def mark_gone(self) -> None:
        for event in (self.gone, self._greeted, self._replied):
            event.set()

    async def greeted(self) -> None:
        await self._greeted.wait()

    def send(self, message: Message) -> None:
        if self.alive:
            self._link.send(self._secret, self.generation, message)

    @property
    def triggers_on(self) -> bool:
        return self._triggers.on

    def set_triggers(self, wanted: Triggers) -> None:
        if wanted != self._triggers:
            self._triggers = wanted
            self.send(wanted)

    async def ask(self, job: Job) -> Reply | None:
        """The worker's reply, or None if it died first."""
        if self.gone.is_set():
            return None
        self._reply, self._replied, self.failing = None, anyio.Event(), None
        self.send(job)
        await self._replied.wait()
        return self._reply

    async def retire(self) -> None:
        """Ask the worker to clean up and leave, and kill it if it does not."""
        self.leaving = True
        self._child.note_descendants()
        self.send(Exit())
        with anyio.move_on_after(EXIT_GRACE):
            await self.gone.wait()
        await self.kill(f"The worker was killed, as it had not left after {EXIT_GRACE} s.")

    async def kill(self, because: str, *, stack: bool = True) -> None:
        """Kill the worker and its descendants, having first asked where it is stuck."""
        try:
            if stack and self.alive and self._greeted.is_set() and not self.killed_because:
                self.leaving, self.killed_because = True, because
                await self._dump_stack()
        finally:
            self.kill_now(because)
        await self.gone.wait()

    def kill_now(self, because: str) -> None:
        if self.alive:
            self.leaving, self.killed_because = True, self.killed_because or because
            self._child.kill()

    async def _dump_stack(self) -> None:
        before = self.output.total
        if sys.platform == "win32":
            self.send(DumpStack())  # under a held GIL, the worker's watchdog has already dumped it
        else:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGUSR1)
        with anyio.move_on_after(0.4):  # until the dump has begun and then ended
            seen = before
            while seen == before or seen != self.output.total:
                seen = self.output.total
                await anyio.sleep(0.03)

    def _receive(self, message: ToSupervisor) -> None:
        if isinstance(message, Hello):
            self.pid = message.pid  # on Windows, what we spawned may be only a launcher
            self._greeted.set()
        elif isinstance(message, Failing):
            self.failing = message.outcome
        elif isinstance(message, Reply):
            self._reply = message
            self._replied.set()
        else:
            self._on_event(self, message)
