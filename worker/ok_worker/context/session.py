"""The worker's hold on the display: opening the device, and waiting for the target."""

import contextlib
import logging
import threading
import time
from dataclasses import replace
from typing import cast

from ok_protocol.errors import Refusal
from ok_protocol.held_inputs import HeldInputs
from ok_protocol.messages import CloseWanted, DisplayWanted, LaunchWanted
from ok_protocol.settings import MAIN
from ok_worker.context.environment import Environment
from ok_worker.context.launcher import Launcher
from ok_worker.context.sizing import PAINT_LIMIT, PAINT_QUIET, fit_target
from ok_worker.context.source_code import list_secret_names
from ok_worker.context.supervisor import SupervisorProxy
from ok_worker.context.task_context import TaskContext
from ok_worker.devices.desktop import AmbiguousTarget
from ok_worker.devices.device import Device, DeviceOptions
from ok_worker.devices.registry import open_device
from ok_worker.devices.serialised import serialised
from ok_worker.errors import CaptureException, DisplayError, InputError
from ok_worker.vision.frame import Frame

log = logging.getLogger("ok")

_TREE_PUBLISHED = 1.5
_CLOSING = 5


class DeviceSession:
    """Owns a device for each target. It opens one when it is first needed, and again if its display goes."""

    def __init__(
        self, context: TaskContext, supervisor: SupervisorProxy, environment: Environment
    ) -> None:
        self._context, self._settings = context, context.settings
        self._options = DeviceOptions(
            HeldInputs(context.root),
            context.control.target,
            context.rest,
            lambda name: context.secrets.get_secret(name, on_screen=False),
        )
        self._supervisor, self._environment = supervisor, environment
        self._display: dict[str, str] = {}
        self._devices: dict[str, Device] = {}
        self._in_use, self._launcher = threading.RLock(), Launcher(context.root)
        context.prepare_target, context.restart_target = self.prepare, self.restart
        context.release_held = self.release
        if self._settings.windows.private_display:  # before a task can reach the person's own
            environment.pin(dict.fromkeys(["DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY"]))

    def use_display(self, display: dict[str, str]) -> None:
        """Work on the private display with these variables, as will what a task starts."""
        if display and display != self._display:
            self.close()
            self._display = display
            self._environment.pin(display)

    def device(self) -> Device:
        name = self._context.target_name
        return self._devices.get(name) or self._open(name)

    def _open(self, name: str) -> Device:
        with self._in_use:
            if name in self._devices:  # another thread was first
                return self._devices[name]
            target = self._settings.target(name)
            if target.private_display and not self._display:
                try:
                    display = self._supervisor.ask(DisplayWanted(target=self._settings.windows))
                except Refusal as refusal:
                    raise DisplayError(refusal.message) from None
                self.use_display(cast(dict[str, str], display))
            options = self._options if name == MAIN else replace(self._options, known=[0, 0, 0])
            self._devices[name] = serialised(open_device(target, options), self._in_use)
            return self._devices[name]

    def prepare(self, *, patient: bool = True) -> None:
        """Find the target, launching it and waiting for it if need be."""
        self._find(patient=patient)
        self._launcher.remember(self._settings.target(self._context.target_name), self.device)
        fit_target(self._context, for_a_run=patient)

    def restart(self) -> None:
        name = self._context.target_name
        if not self._settings.target(name).launch:
            raise CaptureException(
                f"The target {name!r} cannot be restarted: its config has no 'launch'."
            )
        self.end_application(name)
        self.prepare()

    def end_application(self, name: str, *, only_ours: bool = False) -> None:
        """Close a target that we launched. Another's is left, and unless `only_ours` is an error."""
        context, before = self._context, self._context.target_name
        context.aim_at_target(name)
        try:
            self.release()
            ours = self._supervisor.ask(CloseWanted(target=name))
            deadline = context.clock.now() + _CLOSING * bool(ours)
            while (ours or not only_ours) and self._look_for_target() is None:
                if context.clock.now() >= deadline:
                    raise CaptureException(
                        f"The target {name!r} is open, and is not a process that this supervisor "
                        "launched, so it is not ours to close. Close it, and run again."
                    )
                context.rest(0.02)
            context.frames.note_input()
        finally:
            context.aim_at_target(before)

    def close_target(self) -> None:
        """Ask the target to close, as its own button would. It may ask to save, and stay."""
        context = self._context
        self.device().ask_to_close()
        deadline = context.clock.now() + _CLOSING
        while self._look_for_target() is None and context.clock.now() < deadline:
            context.rest(0.05)
        if self._look_for_target() is None:
            context.note("The target was asked to close, and is still open.")

    def _find(self, *, patient: bool) -> None:
        context, target = self._context, self._settings.target(self._context.target_name)
        control, clock = context.control, context.clock
        if device := self._devices.get(context.target_name):
            try:
                device.windows() if target.whole_screen else device.attach()
            except DisplayError:
                self.close()
            except CaptureException:
                pass
            else:
                if not (target.whole_screen and target.launch):
                    return
        elif target.whole_screen and not target.launch:
            return  # a task that never looks at the screen needs none
        began, waited, command = clock.now(), False, target.launch
        control.launch_failure = None
        while error := self._look_for_target():
            if patient and not (command or waited):
                command = self._launcher.command(target)
            if command and not waited:
                log.info("Launching %s", command)
                self._supervisor.send(
                    LaunchWanted(
                        target=context.target_name,
                        command=command,
                        secret_names=list_secret_names(),
                    )
                )
            limit = self._settings.start_timeout
            limit = ((30 if command else 5) if limit is None else limit) * bool(command or patient)
            if control.launch_failure:
                raise CaptureException(control.launch_failure)
            if clock.now() >= began + limit:
                waiting = f" It was given {limit:g} s (start_timeout)." if limit else ""
                raise CaptureException(f"{error}{waiting}")
            waited = True
            context.rest(0.02)
        if waited:  # a window that has just opened is blank, and a lookup would miss
            context.elements.expected_by = time.monotonic() + _TREE_PUBLISHED
            context.frames.settle(PAINT_QUIET, PAINT_LIMIT, _painted)

    def release(self) -> None:
        try:
            self._context.inputs.let_go()
        except Exception as error:  # noqa: BLE001 (the project's own interaction, perhaps)
            log.debug("A release failed, and is left to the device: %r", error)
        for device in list(self._devices.values()):
            try:
                device.release_all()
            except DisplayError:
                self.close()
                return
            except (InputError, OSError) as error:  # it stays on record for the next release
                log.error("Could not release the held keys: %s", error)

    def close(self) -> None:
        devices, self._devices = self._devices, {}
        self._context.elements.close()
        for device in devices.values():
            with contextlib.suppress(DisplayError, InputError, OSError):
                device.release_all()
            device.close()

    def _look_for_target(self) -> str | None:
        try:
            if self.device().attach() is None and self._settings.windows.launch:
                return None if self.device().windows() else "The application opened no window."
        except DisplayError, AmbiguousTarget:
            raise
        except CaptureException as error:
            return str(error)
        return None


def _painted(frame: Frame) -> bool:
    return bool((frame.pixels != frame.pixels[0, 0]).any())
