"""Checkboxes and radio buttons."""

from ok_worker.actions import pending
from ok_worker.actions.verb import Control, Verb, format_name
from ok_worker.box import Box
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.locators.controls import TOGGLE
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady
from ok_worker.vision import controls


def is_checked(verb: Verb, control: Control) -> bool:
    return _wait_for_state(verb, control, verb.find_control(control, TOGGLE))


def set_checked(verb: Verb, control: Control, expected: bool) -> None:
    context, target = verb.context, verb.find_control(control, TOGGLE)
    what = f'the checkbox "{format_name(control)}"'
    pending.discard_values(context, lambda value: value.is_control(target.match))

    def require_state() -> None:
        if _read_state(context, target.resolve()) != expected:
            raise NotReady(f"it is still {'unticked' if expected else 'ticked'}", target.match)

    if _wait_for_state(verb, control, target) != expected:
        toggles = [value for value in pending.list_values(context) if value.kind == "toggle"]
        toggles = [value for value in toggles if not pending.has_changed(value)]
        verb.click(target)
        verb.wait_until(what, require_state, "did not change")
        # A radio button clears its siblings, and a row's checkbox changes "Select all".
        pending.discard_values(
            context, lambda value: value in toggles and pending.has_changed(value)
        )
    message = f"{what} has changed since set_checked({expected})"
    pending.add_value(
        context, "toggle", target, lambda box: _read_state(context, box) == expected, message
    )


def _wait_for_state(verb: Verb, control: Control, target: Target) -> bool:
    what = f'the state of "{format_name(control)}"'
    return verb.wait_until(
        what, lambda: _read_state(verb.context, target.resolve_stable()), "could not be told"
    )


def _read_state(context: TaskContext, checkbox: Box) -> bool:
    if isinstance(checkbox, Element):
        state = checkbox.checked
    else:
        frame = context.frames.current
        if any(
            layer.footprint.intersection(checkbox) and not layer.shown.contains(checkbox.scale(6))
            for layer in frame.layers[1:]
        ):
            raise NotReady("a dialog or menu is over it", checkbox)
        state = controls.is_ticked(frame.pixels, checkbox)
    if state is None:
        raise NotReady("it looks neither ticked nor empty. Make a template of each state", checkbox)
    return state
