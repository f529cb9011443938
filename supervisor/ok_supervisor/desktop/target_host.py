"""The display and the target application, both of which outlive any one worker."""

import contextlib
import hashlib
import json
import logging
import os
import subprocess
from collections.abc import Callable, Iterable, Mapping

import anyio
import psutil

from ok_protocol.environment import with_own_screen
from ok_protocol.errors import Refusal
from ok_protocol.messages import LaunchFailed, Message
from ok_protocol.settings import MAIN, Target
from ok_supervisor.background import Background
from ok_supervisor.desktop.crash_detector import CrashDetector
from ok_supervisor.desktop.display import PrivateDisplay
from ok_supervisor.desktop.launch_environment import list_project_secret_names, remove_secrets
from ok_supervisor.desktop.relay_clients import RelayClients
from ok_supervisor.project import Project
from ok_supervisor.system import native
from ok_supervisor.system.children import Child, Started, describe_exit

log = logging.getLogger(__name__)

_TIME_TO_SAVE = 2

# Left alone, toolkits would prefer the user's Wayland session.
_PRIVATE = {
    "XDG_SESSION_TYPE": "x11",
    "GDK_BACKEND": "x11",
    "QT_QPA_PLATFORM": "xcb",
    "SDL_VIDEODRIVER": "x11",
}


class TargetHost:
    """Owns the private display and the applications that the config launches."""

    def __init__(self, project: Project, tasks: Background) -> None:
        self._project, self._tasks = project, tasks
        self._display: PrivateDisplay | None = None
        self._starting = anyio.Lock()
        self._private_children: list[Child] = []
        self._launched: dict[str, tuple[Target, Started]] = {}  # by name
        self._notes: list[str] = []
        self._wanted_launch: list[str] = []  # on the user's desktop, where we close nothing
        self._relays, self._crash_detector = RelayClients(project), CrashDetector()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that select the private display; none on the user's own desktop."""
        return self._display.environment if self._display else {}

    async def display(self, target: Target, others: Mapping[str, Target]) -> dict[str, str]:
        """Start, restart or end the private display as `target` asks. Returns the variables for it."""
        async with self._starting:
            display = self._display
            wanted = target.display_size if target.private_display else None
            edited = any(
                now.launch and (now.launch, now.env) != (then.launch, then.env)
                for name, (then, _) in self._launched.items()
                if (now := {**others, MAIN: target}.get(name))
            )
            if display and edited:
                self._notes.append(
                    "windows.launch has changed, so the application was started anew."
                )
            if display and (edited or not (display.alive and display.size == wanted)):
                await self.close()
            if wanted and not self._display:
                self._display = await PrivateDisplay.start(wanted)
            self._wanted_launch = [] if wanted else target.launch
            return self._private_environment()

    async def share_secrets(self) -> None:
        """Have the applications' logs mask every secret that is known now."""
        await self._relays.share_secrets()

    def begin_attempt(self, target_names: Iterable[str]) -> None:
        """Watch the launched applications that are running, whichever supervisor launched them."""
        if crash := self._crash_detector.take_crash("after the previous run"):
            self._notes.append(crash)
        self._crash_detector.clear()
        for name in target_names:
            _, process = self._launched.get(name, (None, None))
            if not process and (found := launched_application(self._project, name)):
                process = self._attach_process(name, found[0].pid)
            if process and process.poll() is None:
                self._crash_detector.watch_process(
                    name, process, self._project.get_target_log(name)
                )

    async def find_crash(self, last_input_time: float) -> str | None:
        """Return what has died since `begin_attempt`, or None."""
        crash = await self._crash_detector.find_crash(last_input_time)
        if self._display and not self._display.alive:
            return "The private display died during the run. It is restarted for the next run."
        return crash

    def _attach_process(self, name: str, pid: int) -> Started | None:
        with contextlib.suppress(OSError):
            return native.attach_process(pid, self._project.get_exit_status_file(name))
        return None

    def take_notes(self) -> list[str]:
        """What a run should be told about the application that it worked on."""
        notes, self._notes = self._notes, []
        if self._wanted_launch and (found := launched_application(self._project)):
            process, digest = found
            if digest != _digest(self._wanted_launch):
                notes.append(
                    "windows.launch has changed since it started the application (process "
                    f"{process.pid}), which is still open. Close it, and the next run starts the new one."
                )
        return notes

    async def launch(
        self,
        name: str,
        target: Target,
        callers: dict[str, str] | None,
        secret_names: list[str],
        tell: Callable[[Message], None],
    ) -> None:
        """Start the application, unless the last launch is still on its way to a window."""
        path = self._project.get_target_log(name)
        async with self._starting:
            then, previous = self._launched.get(name, (target, None))
            if previous and previous.poll() is None and then.launch == target.launch:
                return
            try:
                self._project.prepare()
                path.write_bytes(b"")
                names = await anyio.to_thread.run_sync(
                    list_project_secret_names, self._project.root
                )
                environment = remove_secrets(with_own_screen(callers), {*names, *secret_names})
                with await self._relays.start_relay(
                    path, remove_secrets(os.environ, {*names, *secret_names})
                ) as output:
                    process = self._start(name, target, environment | target.env, output.fileno())
            except (OSError, Refusal) as error:
                reason = f"windows.launch could not start {target.launch}: {error}"
                tell(LaunchFailed(reason=reason))
                return
        self._crash_detector.watch_process(name, process, path)
        launched = self._launched[name] = target, process

        async def report_early_exit() -> None:
            with anyio.move_on_after(60):
                while process.poll() is None:
                    await anyio.sleep(0.1)
            still_ours = launched is self._launched.get(name)  # and not one that we ended
            if (code := process.poll()) and still_ours:
                ending = describe_exit(code)
                tell(LaunchFailed(reason=f"windows.launch {target.launch} {ending}. See {path}"))

        log.info("Launched %s as process %d", target.launch, process.pid)
        self._tasks.start_soon(report_early_exit)

    async def end(self, name: str) -> bool:
        """End an application that this supervisor launched. False if none of those is running."""
        _, process = self._launched.pop(name, (None, None))
        self._crash_detector.release_target(name)
        if child := next((c for c in self._private_children if c.process is process), None):
            self._private_children.remove(child)
            await _end([child])
        elif process and process.poll() is None:
            await anyio.to_thread.run_sync(_end_detached, process)
        else:
            return False
        return True

    def _private_environment(self) -> dict[str, str]:
        return _PRIVATE | self.environment | self._display.bus_environment if self._display else {}

    def _start(
        self, name: str, target: Target, environment: dict[str, str], output: int
    ) -> Started:
        root, command = self._project.root, target.launch
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        if self._display:
            environment |= self._private_environment()
            for variable in ("WAYLAND_DISPLAY", "AT_SPI_BUS_ADDRESS"):  # of the user's own desktop
                environment.pop(variable, None)
            child = Child(command, cwd=root, env=environment, **streams)
            self._private_children = [
                *(c for c in self._private_children if c.process.poll() is None),
                child,
            ]
            return child.process
        # On the user's desktop it is theirs to close: it may hold work that they have not saved.
        status_path = self._project.get_exit_status_file(name)
        process = native.start_application(command, root, environment, output, status_path)
        with contextlib.suppress(OSError, psutil.Error):
            start_time = psutil.Process(process.pid).create_time()
            record = json.dumps([process.pid, start_time, _digest(command)])
            self._project.get_launch_record(name).write_text(record)
        return process

    async def close(self) -> None:
        """End the private display, with the applications that were started on it."""
        self._crash_detector.clear()
        if self._display:
            await _end(self._private_children)
            await self._display.close()
        self._display, self._private_children, self._launched = None, [], {}


def launched_application(project: Project, name: str = MAIN) -> tuple[psutil.Process, str] | None:
    """The application last launched on the user's desktop, if it is open, and its command's digest."""
    with contextlib.suppress(OSError, ValueError, psutil.Error):
        pid, started, digest = json.loads(project.get_launch_record(name).read_bytes())
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - started) < 2:
            return process, digest
    return None


async def _end(children: list[Child]) -> None:
    running = [child for child in children if child.process.poll() is None]
    for child in running:
        child.note_descendants()
        child.process.terminate()
    with anyio.move_on_after(_TIME_TO_SAVE, shield=True):
        for child in running:
            await child.wait()
    for child in running:
        child.kill()


def _end_detached(process: Started) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        first = psutil.Process(process.pid)
        family = [first, *first.children(recursive=True)]  # a launcher may only wait for it
        for step in (psutil.Process.terminate, psutil.Process.kill):
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    step(member)
            family = psutil.wait_procs(family, _TIME_TO_SAVE)[1]


def _digest(command: list[str]) -> str:
    return hashlib.sha256(repr(command).encode()).hexdigest()  # a command may have a token in it
