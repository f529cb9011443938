"""Finding the control in a box that a task has passed to a verb."""

from ok_worker.box import Box
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import Miss, UnknownResult
from ok_worker.locators.controls import TOGGLE, ControlKind, ControlLookup
from ok_worker.locators.element_lookups import ElementLookup
from ok_worker.locators.geometry import everywhere, is_in_region
from ok_worker.locators.lookups import Lookup, TextLookup
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady
from ok_worker.vision import controls
from ok_worker.vision.frame import Frame


class ContainedControlLookup(Lookup):
    """Finds the control in or around a box, or else the one of which the box is the label."""

    def __init__(
        self, context: TaskContext, kind: ControlKind, box: Box, container: Target
    ) -> None:
        super().__init__(context, f"the {kind.roles[0]} at {container.what}", everywhere)
        self.on_screen = False
        self._kind, self._box, self._container = kind, box, container
        self._initial_match = container.match
        self._controls = ElementLookup(context, kind.roles)

    def find(self, frame: Frame) -> list[Box]:
        try:
            match = self._container.resolve_stable()
        except NotReady as error:
            raise UnknownResult(self.what, self.what, error.miss) from None
        box = self._box.copy(match.x - self._initial_match.x, match.y - self._initial_match.y)
        is_offset = self._box.bbox != self._initial_match.bbox
        box = box if is_offset else match
        matches: list[Box] = [
            control
            for control in self._controls.find_matches(frame)
            if is_in_region(box, control) or is_in_region(control, box)
        ]
        if matches or "silent" in self._controls.answer:
            return matches
        if isinstance(match, Element) and not is_offset and match.role != "label":
            return [match] if match.role == "cell" and self._kind is not TOGGLE else []
        is_text = isinstance(self._container.lookup, TextLookup) or isinstance(match, Element)
        if (not is_text or is_offset) and self._kind is TOGGLE:
            return controls.find_checkboxes_in(frame.pixels, box)
        if not is_text or is_offset:
            return [box]
        fields = controls.fields_in(frame.pixels, box.height) if self._kind is not TOGGLE else []
        if enclosing := [field.copy(name=box.name) for field in fields if is_in_region(field, box)]:
            return enclosing
        label = ControlLookup(
            self.context, self._kind, box.name or " ", lambda _: box.scale(1.2, 1.5)
        )
        label.deadline = 0
        return label.find(frame)

    def list_landmarks(self, frame: Frame, match: Box) -> list[Box]:
        landmarks = [patch.bounds for patch in self._container.patches]
        if isinstance(match, Element):
            return [match, *landmarks[1:]]
        # The control's own text is about to change, so it identifies nothing.
        is_content = not landmarks or match.intersection(landmarks[0])
        return [Box(match.x, match.y), *landmarks[1:]] if is_content else landmarks

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        return Miss(
            [f"there is no {self._kind.roles[0]} there"], None, [self._container.match], "seen"
        )
