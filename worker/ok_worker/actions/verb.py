"""What the verbs share: being one step of a run, and waiting for their own effect."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ok_protocol.locator import Locator
from ok_protocol.masking import mask_reading
from ok_worker.actions.gestures import Click, Gestures
from ok_worker.actions.pipeline import Pipeline
from ok_worker.actions.points import Point, get_point_in
from ok_worker.box import Box, Name
from ok_worker.context.popups import Interrupted
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import InputError
from ok_worker.layers import Layer
from ok_worker.locators.contained_controls import ContainedControlLookup
from ok_worker.locators.controls import ControlKind, ControlLookup
from ok_worker.locators.geometry import Region, Where
from ok_worker.locators.lookups import Lookup, require_one
from ok_worker.locators.resolver import build_lookup, build_where, select_match
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import expect, wait_until_ready
from ok_worker.vision.frame import Frame

Control = Name | Locator | Box  # a label, or the control itself

_KEY_DOWN_S = 0.005


class Verb:
    """One call of a verb. A replay compares its arguments, and not the input that it chose."""

    def __init__(
        self, context: TaskContext, name: str, timeout: float = 0, box: Region | None = None
    ) -> None:
        # A Box may have been found a few pixels away in a replay, so it is not compared.
        self._region_suffix = "" if box is None or isinstance(box, Box) else f" in {box}"
        self.context, self.name, self._box = context, name, box
        self.timeout = timeout or context.settings.wait_until_timeout
        self.gestures = Gestures(context)

    def perform[T](self, function: Callable[[], T], subject: Control = "", **sent: Any) -> T:
        """Run a verb that changes something. It starts again if a pop-up interrupts it."""
        label = format_name(subject) + self._region_suffix
        self.gestures.announce(
            self.name, **({"label": mask_reading(label)} if label else {}), **sent
        )
        return self._run(self.name, function, reads=False)

    def read[T](self, function: Callable[[], T], subject: Control = "") -> T:
        what = f'{self.name} "{format_name(subject)}"' if subject else self.name
        return self._run(what + self._region_suffix, function, reads=True)

    def wait_until[T](self, what: str, test: Callable[[], T], failure: str = "did not happen") -> T:
        """Return the first result of `test` for which it does not raise `NotReady`."""
        return wait_until_ready(self.context, what, test, failure, self.timeout)

    def find_control(
        self, control: Control, kind: ControlKind, text_where: Where | None = None
    ) -> Target:
        """Wait for exactly one control. `text_where` replaces the verb's region for OCR."""
        context = self.context
        if isinstance(control, Locator):
            control = replace(control, box=self._box) if self._box and not control.box else control
            if control.label:
                return self.find_target(build_lookup(context, control, kind))
            lookup = build_lookup(context, control)
            control = select_match(lookup, control, expect(context, lookup, self.timeout))
        if not isinstance(control, Box):
            where = build_where(context, self._box, uses_tree=True)
            return self.find_target(ControlLookup(context, kind, control, where, text_where))
        require_one(control)
        target = Target.from_box(context, control)
        if (isinstance(control, Element) and control.role in kind.roles) or not kind.find_in_pixels:
            return target
        return self.find_target(ContainedControlLookup(context, kind, control, target))

    def find_target(self, lookup: Lookup, matches: Sequence[Box] = ()) -> Target:
        """Return the only one of `matches`, or by default of those that a wait for `lookup` gives."""
        box = select_match(lookup, None, matches or expect(self.context, lookup, self.timeout, 0))
        require_one(box)
        assert box.origin
        return Target(self.context, box.origin, lookup)

    def click(
        self,
        target: Target,
        get_point: Callable[[Box], Point] = get_point_in,
        *,
        is_final: bool = False,
        is_idempotent: bool = False,
        is_option: bool = False,
        count: int = 1,
    ) -> None:
        """After a click that `is_final`, the verb does not start again."""
        click = Click(name=target.match.name, count=count)
        Pipeline(self.context, target, self.timeout, get_point).click(
            click, is_idempotent=is_idempotent, is_option=is_option
        )
        target.accept_any_name()  # a control may be named by its value
        if is_final:
            self.context.activity.can_restart = False

    def list_windows(self) -> set[int]:
        """Return the target's windows, dialogs and menus that are showing."""
        return {layer.window for layer in self.context.frames.take().layers}

    def press(self, *chords: str) -> None:
        for chord in chords:
            self.gestures.press(chord.split("+"), _KEY_DOWN_S)

    def disable_restart(self) -> None:
        """Call before input that is not idempotent."""
        self.context.handle_popups()
        self.context.activity.can_restart = False

    def _run[T](self, what: str, function: Callable[[], T], *, reads: bool) -> T:
        context, start_time = self.context, self.context.clock.now()

        def run_with_restarts() -> T:
            while True:  # each handler's `times` ends this
                with contextlib.suppress(Interrupted), context.hide_steps(can_restart=True):
                    try:
                        return function()
                    except InputError:  # a pop-up may have taken the focus, and be about to show
                        if context.popup_handlers:
                            self._wait_for_popup()
                        raise

        result = context.answers.perform(what, run_with_restarts, reads=reads)
        context.frames.expire()
        context.record("look", what, frame=None, began=start_time)
        return result

    def _wait_for_popup(self) -> None:
        """Raise `Interrupted` once a pop-up has been handled, or return after the timeout."""
        deadline = self.context.clock.now() + self.timeout
        while self.context.clock.now() < deadline and not self.context.handle_popups():
            self.context.sleep(0.05)


def list_new_layers(frame: Frame, before: set[int]) -> list[Layer]:
    """Return the windows that have opened since `Verb.list_windows` gave `before`, bottom first."""
    return [layer for layer in frame.layers if layer.window not in before]


def format_name(control: Control) -> str:
    if isinstance(control, Box):
        return repr(control.locator) if control.locator else control.name or "a box"
    if isinstance(control, Locator):
        return repr(control)
    return control if isinstance(control, str) else control.pattern
