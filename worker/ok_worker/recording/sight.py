"""What is on one frame, and how a task would name each thing there."""

import re
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from ok_protocol.masking import find_secret_spans
from ok_worker.box import Box, whole
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.elements.source import FIELDS, TOGGLES
from ok_worker.locators.controls import checkbox_in_pixels, field_in_pixels
from ok_worker.locators.element_lookups import query_controls
from ok_worker.locators.geometry import everywhere
from ok_worker.locators.lookups import TextLookup, TextQuery
from ok_worker.locators.names import filter_by_name
from ok_worker.recording.script import literal
from ok_worker.vision import controls
from ok_worker.vision.frame import Frame

_PLAIN = ("label", "heading")
_SURE = 0.9
_CLOCK = re.compile(r"\d:\d\d|\d[-/.]\d+[-/.]\d")  # which would differ in the next run


class Sight:
    """The elements are asked for at once, and text is read only if it is needed."""

    def __init__(self, context: TaskContext, frame: Frame) -> None:
        self.frame, self._context = frame, context
        answer = query_controls(context, *_PLAIN)
        self.elements = [e for e in map(Element, answer.get("found", [])) if not e.covered]

    @cached_property
    def texts(self) -> list[Box]:
        return TextLookup(self._context, TextQuery(), everywhere).find(self.frame)

    def element_at(self, point: Box) -> Element | None:
        """The innermost control there, or else the checkbox whose label is there."""
        there = [each for each in self.elements if each.contains(point)]
        there.sort(
            key=lambda each: (
                -each.level,
                each.role in _PLAIN,
                each.role != "combobox",
                each.area(),
            )
        )
        if there and there[0].role in _PLAIN:
            twins = [e for e in self.elements if e.role in TOGGLES and e.name == there[0].name]
            return min(twins, key=lambda each: each.center_distance(point), default=there[0])
        return there[0] if there else None

    def text_at(self, point: Box) -> Box | None:
        """The text there, or the only one on the button that is there."""
        places = [point.copy(-2, -2, 4, 4), *self._outlined(point)]
        inside = ([t for t in self.texts if t.intersection(place)] for place in places)
        return next((found[0] for found in inside if len(found) == 1 and is_word(found[0])), None)

    def checkbox_at(self, point: Box) -> tuple[Box, Box] | None:
        """A label and its checkbox, if the point is on either."""
        for label in filter(is_word, self.texts):
            if abs(label.center()[1] - point.y) < label.height:
                box = checkbox_in_pixels(self.frame, label, self.texts)
                if box and (box.contains(point) or label.contains(point)):
                    return label, box
        return None

    def field_at(self, point: Box) -> tuple[Box, Box] | None:
        """A label and its field, by the rule that `fill_field` goes by."""
        near = [t for t in self.texts if -t.height < point.y - t.center()[1] < 4 * t.height]
        for label in sorted(filter(is_word, near), key=point.center_distance):
            if (box := field_in_pixels(self.frame, label, self.texts)) and box.contains(point):
                return label, box
        return None

    def label_of(self, control: Element) -> str | None:
        """A verb's arguments for a control, apart from its value."""
        if control.name and control.name != control.value:
            kin = FIELDS if control.role in FIELDS else TOGGLES
            return self.naming(control, [e for e in self.elements if e.role in kin])
        labels = [each for each in self.elements if each.role == "label" and each.name]
        fields = [each for each in self.elements if each.role in FIELDS]
        own = (each for each in labels if controls.belonging_to(each, fields, labels) is control)
        return next((self.naming(each, labels) for each in own), None)

    def lookup_of(self, thing: Box) -> str | None:
        """The expectation that finds an element or a text, and no other."""
        if isinstance(thing, Element):
            name = self.naming(thing, [each for each in self.elements if each.role == thing.role])
            return name and f"self.expect_element({literal(thing.role)}, {name})"
        return (name := self.naming(thing, self.texts)) and f"self.expect_text({name})"

    def naming(self, thing: Box, kin: Sequence[Box]) -> str | None:
        """Its name, with the unique text before it in its row if others share that name."""
        if not thing.name or find_secret_spans(thing.name):
            return None
        if len(rivals := filter_by_name(kin, [thing.name])) == 1:
            return literal(thing.name)
        middle = thing.center()[1]
        row = [t for t in self.texts if t.y <= middle <= t.bottom and t.right <= thing.x + 2]
        for anchor in sorted(filter(is_word, row), key=lambda each: each.x):
            between = [r for r in rivals if r.y <= middle <= r.bottom and anchor.x < r.x < thing.x]
            if not between and len(filter_by_name(self.texts, [anchor.name or ""])) == 1:
                return f"{literal(thing.name)}, box=right_of({literal(anchor.name or '')})"
        return None

    def statements(self) -> list[Box]:
        """What the screen says in words that can be expected again."""
        said: Sequence[Box] = [e for e in self.elements if e.role not in FIELDS] or self.texts
        return [
            each
            for each in said
            if is_word(each) and len(name := each.name or "") < 60 and not _CLOCK.search(name)
        ]

    def change_since(self, earlier: Sight) -> Box | None:
        now, then = self.frame.pixels, earlier.frame.pixels
        if now.shape != then.shape:
            return whole(now)
        changed = (cv2.absdiff(now, then).max(axis=2) > 40).view(np.uint8)
        x, y, width, height = cv2.boundingRect(changed)
        return Box(x, y, width, height) if width > 2 else None  # more than a caret

    def _outlined(self, point: Box) -> list[Box]:
        return [box for box in controls.fields_in(self.frame.pixels, 12) if box.contains(point)]


def is_word(text: Box) -> bool:
    """OCR reads icons as single marks."""
    name = text.name or ""
    is_sure = isinstance(text, Element) or text.confidence >= _SURE
    return is_sure and (sum(map(str.isalnum, name)) > 1 or name.isdigit())
