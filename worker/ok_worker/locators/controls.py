"""Finding the control that a label stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ok_worker.box import Box, Name
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.elements.source import FIELDS, MENU_ITEMS, TOGGLES
from ok_worker.errors import Miss
from ok_worker.layers import layer_at
from ok_worker.locators.element_lookups import ElementLookup
from ok_worker.locators.geometry import Where, everywhere, is_in_region
from ok_worker.locators.lookups import Lookup, TextLookup, TextQuery, quoted, unreadable
from ok_worker.locators.names import filter_by_name
from ok_worker.vision import controls
from ok_worker.vision.frame import Frame
from ok_worker.vision.ocr.phrases import Extent

_TREE_FIRST_S = 2.0  # for a tree that lacks the control, before pixels are searched too


@dataclass(frozen=True)
class ControlKind:
    """With no `find_in_pixels`, the label is itself the control, as in a menu."""

    roles: Sequence[str]
    find_in_pixels: Callable[[Frame, Box, Sequence[Box]], Box | None] | None  # label, all text


def field_in_pixels(frame: Frame, label: Box, texts: Sequence[Box]) -> Box | None:
    fields = [
        f
        for f in controls.fields_in(frame.pixels, label.height)
        if not f.intersection(label.scale(0.5))
    ]
    field = controls.find_enclosing_field(frame.pixels, label)
    # A field that holds other text too is a panel, or one whose value is only like the label.
    if (
        field
        and field.contains(label.scale(0.5))
        and sum(is_in_region(field, t) for t in texts) > 1
    ):
        field = None
    return field or controls.belonging_to(label, fields, texts)


def checkbox_in_pixels(frame: Frame, label: Box, texts: Sequence[Box]) -> Box | None:
    found = controls.checkboxes_near(frame.pixels, label)
    # A round letter in the next label is no radio button.
    boxes = [
        b
        for b in found
        if not any(t.x + t.height < b.x < t.right and t.contains(Box(*b.center())) for t in texts)
    ]
    box = _checkbox_beside(label, boxes, texts)
    return None if box and controls.is_anothers(box, label, texts) else box


def _checkbox_beside[B: Box](label: Box, boxes: Sequence[B], texts: Sequence[Box]) -> B | None:
    box, middle = controls.checkbox_beside(label, boxes), label.center()[1]
    between = box and any(
        label.right <= t.x and t.right <= box.x + 4 and t.y < middle < t.bottom for t in texts
    )
    return None if between else box


def _could_be_for(label: Box, control: Element) -> bool:
    """A control with a name of its own, such as "Search", is not some other label's."""
    words = (label.name or "").casefold().strip(" :：")
    return control.name in ("", control.value) or words in (control.name or "").casefold()


FIELD = ControlKind(FIELDS, field_in_pixels)
TOGGLE = ControlKind(TOGGLES, checkbox_in_pixels)
DROP_DOWN = ControlKind(["combobox"], field_in_pixels)
MENU_ITEM = ControlKind(MENU_ITEMS, None)
ANY_CONTROL = ControlKind(
    (*FIELDS, *TOGGLES),
    lambda *arguments: field_in_pixels(*arguments) or checkbox_in_pixels(*arguments),
)


class ControlLookup(Lookup):
    """Finds a label's control: an `Element` if the application has one, and else a box in pixels."""

    def __init__(
        self,
        context: TaskContext,
        kind: ControlKind,
        label: Name,
        where: Where,
        text_where: Where | None = None,
    ) -> None:
        """`text_where` replaces `where` for OCR."""
        name = label if isinstance(label, str) else label.pattern
        super().__init__(context, f'{kind.roles[0]} "{name}"', where)
        self.on_screen = False
        self._kind, self._label, self._text_where = kind, label, text_where or where
        self._named = ElementLookup(context, kind.roles, [label], where)
        self._labels = ElementLookup(context, ["label"])
        self._controls = ElementLookup(context, kind.roles)
        self._tree_deadline, self._has_element = context.clock.now() + _TREE_FIRST_S, False
        self._label_boxes: dict[tuple[int, ...], Box] = {}  # by their controls' bounds
        self._text_lookup: TextLookup | None = None  # set while the last try used OCR

    def find(self, frame: Frame) -> list[Box]:
        self._text_lookup, self._label_boxes = None, {}
        matches: Sequence[Box] = self._named.find_matches(frame, may_be_covered=True)
        if not matches and self._kind.find_in_pixels and "found" in self._named.answer:
            matches = self._find_beside_label(frame)
        self._has_element |= bool(matches)  # pixels are no substitute if that is briefly missing
        is_early = self.context.clock.now() < min(self._tree_deadline, self.deadline)
        needs_tree = self._has_element or (self._named.has_tree and is_early)
        if not (needs_tree or unreadable(self.context, self._label)):
            matches = self._find_in_pixels(frame)
        levels = [_get_level(frame, match) for match in matches]
        # A dialog's control comes before those behind it.
        return [m for m, level in zip(matches, levels, strict=True) if level == max(levels)]

    def list_landmarks(self, frame: Frame, match: Box) -> list[Box]:
        return super().list_landmarks(frame, self._label_boxes.get(tuple(match.bbox), match))

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        seen = list(self._named.explain(frame, thorough=False).seen) if self._named.has_tree else []
        if not self._text_lookup:
            return Miss(seen)
        if labels := self._text_lookup.find(frame):
            cause = f"{quoted(labels[0])} has no {self._kind.roles[0]} that is clearly its own"
            return Miss([cause], None, labels[:1], "seen")
        return Miss([*seen, *self._text_lookup.explain(frame, thorough=False).seen])

    def _find_beside_label(self, frame: Frame) -> list[Element]:
        """For forms that do not publish which label belongs to which control."""
        texts = [text for text in self._labels.find_matches(frame) if text.name]
        find_neighbour = _checkbox_beside if self._kind is TOGGLE else controls.belonging_to
        matches = {}
        for text in filter_by_name(texts, [self._label], "textbox"):
            neighbours = [c for c in self._controls.list_candidates(frame) if c.level == text.level]
            control = find_neighbour(text, neighbours, texts)
            if control and is_in_region(self._where(frame), text) and _could_be_for(text, control):
                matches[control.ref] = control
        return list(matches.values())

    def _find_in_pixels(self, frame: Frame) -> list[Box]:
        query = TextQuery([self._label], Extent.LABEL, any_case=True)
        self._text_lookup = TextLookup(self.context, query, self._text_where)
        labels = self._text_lookup.find(frame)
        if not self._kind.find_in_pixels or (self._kind is TOGGLE and not labels):
            return labels
        texts, boxes = TextLookup(self.context, TextQuery(), everywhere).find(frame), []
        if not labels:
            words = TextLookup(self.context, replace(query, extent=Extent.WORDS), self._text_where)
            labels = [
                label for match in words.find(frame) if (label := _split_label(frame, match, texts))
            ]
        for label in labels:
            if box := self._kind.find_in_pixels(frame, label, texts):
                boxes.append(box.copy(name=label.name))
                self._label_boxes[tuple(box.bbox)] = _trim_label(label, box)
        # A control that is in the tree was not this label's there, so pixels must not choose it.
        elements = self._controls.list_candidates(frame) if self._named.has_tree else []
        return [] if any(e.intersection(box) for e in elements for box in boxes) else boxes


def _split_label(frame: Frame, match: Box, texts: Sequence[Box]) -> Box | None:
    """Return `match` as a label, if OCR has only joined it to the text in its field."""
    label = match.scale(1, 0.6)  # the line is as high as the field
    line = next((text for text in texts if text.contains(Box(*match.center()))), None)
    if not (line and (line.name or "").startswith(match.name or "")):
        return None
    field = controls.belonging_to(label, controls.fields_in(frame.pixels, label.height))
    if not (field and label.center()[0] < field.x < line.right):
        return None
    gap = Box(label.right, label.y, field.x - label.right - 2, label.height)
    return label if gap.width < 8 or controls.is_blank(frame.pixels, gap) else None


def _trim_label(label: Box, control: Box) -> Box:
    """Return `label` without what input changes: a focus ring, or a checkbox that OCR included."""
    is_included = control.x < label.center()[0] and label.x < control.right < label.right
    left = control.right + 4 if is_included else label.x + 3
    return Box(left, label.y + 3, max(label.right - 3 - left, 1), max(label.height - 6, 1))


def _get_level(frame: Frame, box: Box) -> int:
    if isinstance(box, Element):
        return box.level
    return frame.layers.index(layer) if (layer := layer_at(frame.layers, box)) else 0
