"""Values that verbs have set, which must still hold when a click or Enter submits them."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Literal

from ok_worker.box import Box
from ok_worker.context.task_context import PendingValue, TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import CaptureException, suppress_missing_target
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady, Unanswered, wait_until_ready
from ok_worker.vision.displacement import copy_patch, is_patch_at

_SUBMITTING_CHORDS = (["ctrl", "s"],)
_NEUTRAL_KEYS = {"tab", "shift", "home", "end", "left", "right", "pageup", "pagedown"}


def add_value(
    context: TaskContext,
    kind: Literal["text", "toggle", "choice"],
    target: Target,
    has_value: Callable[[Box], bool],
    message: str,
    has_foreign_value: Callable[[Box], bool] | None = None,
) -> None:
    """Record that `has_value` is true of `target`. `message` is reported if it stops being so."""
    baseline = copy_patch(context.frames.current.pixels, target.match)

    def verify() -> None:
        nonlocal baseline
        try:
            control = target.resolve(may_be_out_of_view=True)
        except Unanswered:
            raise
        except NotReady:
            return  # its form has been closed or replaced
        if not isinstance(control, Element):
            pixels, bounds = context.frames.current.pixels, baseline.bounds
            dx, dy = control.x - bounds.x, control.y - bounds.y
            if is_patch_at(pixels, baseline, dx, dy, ignores_caret=True):
                return
        if not has_value(control):
            raise NotReady(message, control)
        baseline = copy_patch(context.frames.current.pixels, control)

    def find_overwritten() -> Box | None:
        if not has_foreign_value or is_patch_at(
            context.frames.current.pixels, baseline, ignores_caret=True
        ):
            return None
        with contextlib.suppress(NotReady):
            if not (
                isinstance(target.match, Element) or target.is_in_position(context.frames.current)
            ):
                return None
            ref, control = getattr(target.match, "ref", ""), target.resolve_stable()
            if getattr(control, "ref", "") == ref and not has_value(control):
                return control if has_foreign_value(control) else None
        return None

    def is_control(box: Box) -> bool:
        if isinstance(box, Element) and isinstance(target.match, Element):
            return box.ref == target.match.ref or (
                box.name == target.match.name and box.bbox == target.match.bbox
            )
        return target.match.contains(Box(*box.center()))

    def may_have_focus() -> bool:
        if isinstance(target.match, Element):
            with contextlib.suppress(NotReady):
                control = target.resolve(may_be_out_of_view=True)
                return isinstance(control, Element) and control.focused
        return True

    value = PendingValue(
        context.target_name, kind, is_control, may_have_focus, verify, find_overwritten
    )
    context.activity.pending_values.append(value)


def list_values(context: TaskContext) -> list[PendingValue]:
    """Return the values that input from the current code could submit."""
    activity = context.activity
    if activity.in_popup_handler or not context.is_executor_thread():
        return []
    return [value for value in activity.pending_values if value.target_name == context.target_name]


def discard_values(context: TaskContext, predicate: Callable[[PendingValue], bool] = bool) -> None:
    for value in filter(predicate, list_values(context)):
        context.activity.pending_values.remove(value)


def has_changed(value: PendingValue) -> bool:
    try:
        value.verify()
    except NotReady as error:
        return not isinstance(error, Unanswered)
    return False


def verify_values(context: TaskContext) -> None:
    """Raise `NotReady` if a pending value has changed."""
    for value in list_values(context):
        value.verify()


def submit_values(context: TaskContext) -> None:
    """Wait until all pending values hold, or raise. They are then no longer pending."""
    if not list_values(context):
        return
    context.handle_popups()
    with context.hide_steps(), suppress_missing_target():
        try:
            what, failure = "the values that were set", "did not hold"
            wait_until_ready(context, what, lambda: verify_values(context), failure, 0)
        finally:
            discard_values(context)


def prepare_for_keys(context: TaskContext, names: Sequence[str]) -> None:
    """Call before the chord `names` is sent outside a verb."""
    if names[-1].endswith("enter") or list(names) in _SUBMITTING_CHORDS:
        submit_values(context)
    elif not _NEUTRAL_KEYS.issuperset(names):
        prepare_for_text(context, "")


def prepare_for_text(context: TaskContext, text: str) -> None:
    """Call before `text` is entered outside a verb. The task may edit the control that has the focus."""
    if text == "\n":
        submit_values(context)
        return
    with context.hide_steps(), contextlib.suppress(CaptureException):
        has_tab = "\t" in text
        discard_values(context, lambda value: has_tab or value.may_have_focus())
    if "\n" in text:
        submit_values(context)
