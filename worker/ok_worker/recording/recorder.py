"""Turning gestures into steps: elements and labels first, then templates, and never coordinates."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ok_protocol.masking import find_secret_spans, is_secret_name
from ok_protocol.messages import Gesture
from ok_worker.box import Box
from ok_worker.elements.element import Element
from ok_worker.elements.source import FIELDS
from ok_worker.errors import ExpectationFailed, InputError
from ok_worker.locators.names import filter_by_name
from ok_worker.recording.features import feature_of, shape_at
from ok_worker.recording.script import Script, Step, literal
from ok_worker.recording.sight import Sight
from ok_worker.task.base import BaseTask
from ok_worker.vision import controls

_QUIET, _SETTLE_LIMIT = 0.3, 1.5
_AIMING = ("tab", "shift+tab", "ctrl+a", "home", "end", "left", "right", "backspace", "delete")
_LARGEST_PROOF = 200  # pixels across, for a template of a change
_UNPROVEN = "# Nothing on screen showed that this worked. Add an expectation."


@dataclass
class _Typing:
    before: Sight
    text: str = ""


class Recorder:
    """Each step's expectation is taken from the screen that the person saw before going on."""

    def __init__(self, task: BaseTask) -> None:
        self.script = Script()
        self._task, self._context = task, task.executor
        self._typing: _Typing | None = None
        self._open_list: Element | None = None  # a drop-down that the last click opened
        self._unproven: tuple[Step, Sight] | None = None  # and the screen before that step
        self._said: set[str | None] = set()
        self._sight = self._look()

    def record(self, gesture: Gesture, send: Callable[[Gesture], None]) -> None:
        typing = self._typing
        if gesture.kind == "type" or (
            typing and gesture.text == "backspace" and gesture.kind == "key"
        ):
            typing = typing or _Typing(self._close_step())
            send(gesture)
            self._typing = typing
            typing.text = typing.text + gesture.text if gesture.kind == "type" else typing.text[:-1]
            return
        before = self._close_step()
        send(gesture)
        if gesture.kind == "key":
            line = f"self.send_key({literal(gesture.text)})"
            self._add(Step(line, only_aims=gesture.text in _AIMING), before)
        elif not (gesture.kind == "click" and self._as_verb(gesture, before)):
            self._add(self._with_pointer(gesture, before), before)

    def watch(self) -> None:
        """Between gestures, show the expectation that the last step would get now."""
        frames = self._context.frames
        is_still = frames.taken_at - frames.still_since > _QUIET
        if self._unproven and is_still and frames.latest is not self._sight.frame:
            step, before = self._unproven
            step.proof = self._in_words(before, self._look()) or ""

    def finish(self) -> None:
        self._close_step()

    def _look(self) -> Sight:
        frames = self._context.frames
        frames.settle(_QUIET, _SETTLE_LIMIT, lambda frame: True, patience=0)
        self._sight = Sight(self._context, frames.take(patience=0))
        return self._sight

    def _add(self, step: Step, before: Sight) -> None:
        self.script.steps.append(step)
        self._unproven = step, before

    def _close_step(self) -> Sight:
        if typing := self._typing:
            self._typing = None
            self._write_typing(typing)
        now = self._look()
        if self._unproven:
            (step, before), self._unproven = self._unproven, None
            proof = self._in_words(before, now) or self._in_pixels(step, before, now)
            step.proof = proof or ("" if step.only_aims else _UNPROVEN)
            self._said |= {each.name for each in before.statements()}
        return now

    def _in_words(self, before: Sight, now: Sight) -> str | None:
        """Best is a text that has never shown before; then one that is back, or that has gone."""
        old, new = before.statements(), now.statements()
        come = [each for each in new if not filter_by_name(old, [each.name or ""])]
        come.sort(key=lambda each: (each.name in self._said, -each.height // 6, each.y))
        if lookup := next(filter(None, map(now.lookup_of, come)), None):
            return lookup
        for gone in (
            each for each in old if not filter_by_name([*new, *now.texts], [each.name or ""])
        ):
            if filter_by_name(before.texts, [gone.name or ""]) and not find_secret_spans(
                gone.name or ""
            ):
                return f"self.expect_gone(text={literal(gone.name or '')})"
        return None

    def _in_pixels(self, step: Step, before: Sight, now: Sight) -> str | None:
        change = None if step.only_aims else now.change_since(before)
        if not change or max(change.bbox[2:]) > _LARGEST_PROOF:
            return None
        if (
            step.clicked
            and (field := now.field_at(step.clicked))
            and field[1].scale(1.5).contains(change)
        ):
            return None  # it only has the focus
        return feature_of(self._context, now.frame, change)

    def _as_verb(self, gesture: Gesture, before: Sight) -> bool:
        """Write a click that ticked a box or chose from a list as the verb, which checks itself."""
        point, opened, steps = Box(*gesture.at), self._open_list, self.script.steps
        element = before.element_at(point)
        self._open_list = element if element and element.role == "combobox" else None
        if gesture.button != "left":
            return False
        if opened and not self._open_list:
            now = self._look()
            for each in (e for e in now.elements if e.ref == opened.ref):
                if (label := now.label_of(each)) and each.value and each.value != opened.value:
                    steps[-1] = Step(_verb("select_option", label, literal(each.value)))
                    return True
        state = label = None
        if element and element.role in ("checkbox", "radio"):
            state = next((e.checked for e in self._look().elements if e.ref == element.ref), None)
            label = before.label_of(element)
        elif not before.elements and (found := before.checkbox_at(point)):
            states = [controls.is_ticked(s.frame.pixels, found[1]) for s in (before, self._look())]
            state = states[1] if set(states) == {True, False} else None
            label = before.naming(found[0], before.texts)
        if label and state is not None:
            steps.append(Step(_verb("set_checked", label, str(state))))
        return bool(label) and state is not None

    def _with_pointer(self, gesture: Gesture, before: Sight) -> Step:
        point = Box(*gesture.at)
        if gesture.kind == "scroll":
            now = self._look()
            shown = [t for t in now.texts if not filter_by_name(before.texts, [t.name or ""])]
            last = sorted(shown, key=lambda each: each.y, reverse=gesture.count < 0)
            names = (now.naming(each, now.texts) for each in last if each.confidence > 0.9)
            name = next((each for each in names if each and "box=" not in each), None)
            return Step(f"self.scroll_to({name})" if name else "# A scroll showed nothing new.")
        aim = self._aim(point, before)
        if aim and gesture.kind == "drag" and (end := self._aim(Box(*gesture.to), before)):
            return Step(f"self.swipe(*{aim}.center(), *{end}.center())")
        if not aim or gesture.kind == "drag":
            cause = (
                f"A {gesture.kind} here had no label or unique picture to go by. Write this step."
            )
            return Step(f"raise NotImplementedError({literal(cause)})", clicked=point)
        method = gesture.kind if gesture.button == "left" else f"{gesture.button}_click"
        return Step(f"self.{method}({aim})", clicked=point)

    def _aim(self, point: Box, sight: Sight) -> str | None:
        element = sight.element_at(point)
        if element and (lookup := sight.lookup_of(element)):
            return lookup
        if (text := sight.text_at(point)) and (lookup := sight.lookup_of(text)):
            return lookup
        if not element and sight.field_at(point):  # typing follows, which names it by its label
            return None
        shape = shape_at(sight.frame.pixels, point)
        return feature_of(self._context, sight.frame, shape) if shape else None

    def _write_typing(self, typing: _Typing) -> None:
        now, steps = self._look(), self.script.steps
        label, place, value = self._field_typed_in(typing, now)
        if not (label and place):
            shown = "".join("".join(t.name or "" for t in now.texts).split())
            is_public = len(typing.text) < 3 or "".join(typing.text.split())[-12:] in shown
            text = _argument("PASSWORD", typing.text if is_public else None, secret=not is_public)
            self._add(Step(f"self.input_text({text})"), typing.before)
            return
        while steps and (
            steps[-1].only_aims or (steps[-1].clicked and place.contains(steps[-1].clicked))
        ):
            steps.pop()
        name = re.sub(r"\W+", "_", label.partition(", box=")[0]).strip("_").upper()
        text = _argument(name, value, secret=is_secret_name(label))
        steps.append(Step(_verb("fill_field", label, text)))

    def _field_typed_in(
        self, typing: _Typing, now: Sight
    ) -> tuple[str | None, Box | None, str | None]:
        """Its label, its place, and its text unless that is hidden."""
        for field in (each for each in now.elements if each.focused and each.role in FIELDS):
            return now.label_of(field), field, field.value
        change = now.change_since(typing.before)
        if not (found := change and typing.before.field_at(Box(*change.center()))):
            return None, None, None
        label, box = found
        try:
            value = self._task.read_field(label.name or "", time_out=1)
        except ExpectationFailed, InputError:
            value = None
        else:
            self._task.send_key("end")  # reading has selected it all
        is_shown = value is not None and typing.text in value  # OCR may read a password's dots
        return typing.before.naming(label, typing.before.texts), box, value if is_shown else None


def _verb(name: str, label: str, value: str) -> str:
    label, _, box = label.partition(", box=")
    return f"self.{name}({label}, {value}{box and f', box={box}'})"


def _argument(name: str, value: str | None, *, secret: bool) -> str:
    if value is None or secret or find_secret_spans(value):
        is_usable = name.isascii() and name.isidentifier()
        return f"self.secret({literal(name if is_usable else 'PASSWORD')})"
    return literal(value)
