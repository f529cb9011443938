"""Choosing from a drop-down."""

from functools import partial

from ok_worker.actions import pending
from ok_worker.actions.points import Point, get_point_in
from ok_worker.actions.scrolling import DOWN, MAX_PAGE_COUNT, UP, Scroller, scroll_until_found
from ok_worker.actions.verb import Control, Verb, format_name, list_new_layers
from ok_worker.box import Box, Name, get_bounding_box, whole
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import ExpectationFailed, Miss
from ok_worker.layers import Layer, layer_at
from ok_worker.locators.controls import DROP_DOWN
from ok_worker.locators.element_lookups import ElementLookup, call_tree
from ok_worker.locators.geometry import is_in_region
from ok_worker.locators.lookups import Lookup, TextLookup, TextQuery, unreadable
from ok_worker.locators.names import filter_by_name, match_name
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady
from ok_worker.vision import controls
from ok_worker.vision.displacement import copy_patch, is_patch_at
from ok_worker.vision.frame import Frame
from ok_worker.vision.ocr.phrases import Extent

_LIST_STILL_S = 0.4  # after which an open list that does not show the option is scrolled
_MIN_SCROLLING_ROW_COUNT = 5


def select_option(verb: Verb, control: Control, option: Name, expected: Name | None) -> None:
    context, target = verb.context, verb.find_control(control, DROP_DOWN)
    what = f'the option "{format_name(option)}"'
    pending.discard_values(context, lambda value: value.is_control(target.match))
    field = verb.wait_until(target.what, target.resolve_stable, "could not be read")
    if isinstance(field, Element):
        verb.wait_until(what, partial(_require_unique, context, field, option), "could not be read")

    def require_choice() -> None:
        field = target.resolve()
        if not any(_shows_option(context, field, name) for name in {option, expected or option}):
            raise NotReady(
                "the drop-down shows another choice. The click may have acted on something else",
                target.match,
            )

    if not (isinstance(field, Element) and field.value == option):
        _choose_from_list(verb, target, option, what)
        verb.wait_until(what, require_choice, "was not taken")
    message = f'the drop-down "{format_name(control)}" no longer shows {what}'
    message += ". If it resets itself, pass expected="
    shown = expected or option
    pending.add_value(
        context, "choice", target, lambda box: _shows_option(context, box, shown), message
    )


class _OptionLookup(Lookup):
    """Finds an option in the list that has opened since this lookup was created."""

    def __init__(self, context: TaskContext, field: Target, option: Name) -> None:
        super().__init__(context, f'the option "{format_name(option)}"', self._get_list_bounds)
        self.on_screen = False
        self.has_tree = self.uses_tree = isinstance(field.match, Element)
        self._field, self._option, self._initial_frame = field, option, context.frames.take()
        self._windows = {layer.window for layer in self._initial_frame.layers}
        self._elements = ElementLookup(context, ["option"])
        self.text = (
            TextLookup(context, TextQuery([option], Extent.LABEL), self._where)
            if not unreadable(context, option)
            else None
        )
        self._initial_refs = set[str]()
        if self.uses_tree:
            self._initial_refs = {
                e.ref for e in self._elements.list_candidates(self._initial_frame)
            }

    def get_window(self, frame: Frame) -> Layer | None:
        return next(reversed(list_new_layers(frame, self._windows)), None)

    def list_elements(self, frame: Frame) -> list[Element]:
        elements = self._elements.find_matches(frame) if self.uses_tree else []
        if window := self.get_window(frame):
            return [element for element in elements if is_in_region(window.shown, element)]
        return [element for element in elements if element.ref not in self._initial_refs]

    def find(self, frame: Frame) -> list[Box]:
        if self.uses_tree:
            return [*filter_by_name(self.list_elements(frame), [self._option])]
        matches = self.text.find(frame) if self.text else []
        if self.get_window(frame):
            return matches
        before = self._initial_frame.pixels
        return [box for box in matches if not is_patch_at(before, copy_patch(frame.pixels, box))]

    def _get_list_bounds(self, frame: Frame) -> Box:
        if window := self.get_window(frame):
            return window.shown
        field = self._field.match
        return Box(field.x - 20, 0, field.width + 60, whole(frame.pixels).height)


def _choose_from_list(verb: Verb, field: Target, option: Name, what: str) -> None:
    context = verb.context
    lookup = _OptionLookup(context, field, option)

    def get_opening_point(box: Box) -> Point:
        """An editable drop-down opens only by its arrow."""
        is_element = isinstance(box, Element)
        arrow = (
            None if is_element else controls.find_arrow_button(context.frames.current.pixels, box)
        )
        return get_point_in(arrow or box)

    verb.click(field, get_opening_point)
    try:
        item = _find_option(verb, lookup, option, what)
        window = layer_at(context.frames.current.layers[1:], item.match)
        verb.click(item, is_option=not window)
    except ExpectationFailed:
        frame = context.frames.take()
        if lookup.get_window(frame) or lookup.list_elements(frame):
            verb.press("esc")  # or the open list would swallow the next click
        raise

    def require_closed() -> None:
        frame = context.frames.take()
        layer = lookup.get_window(frame)
        # A list of one option is as low as a tooltip.
        is_window_open = layer and (layer == window or not layer.is_tooltip)
        if is_window_open or (not window and lookup.list_elements(frame)):
            raise NotReady("its list is still open")

    verb.wait_until(what, require_closed, "was not taken")


def _find_option(verb: Verb, lookup: _OptionLookup, option: Name, what: str) -> Target:
    context, frames = verb.context, verb.context.frames

    def find_option_or_list() -> list[Box] | Box:
        if matches := lookup.find(frame := frames.current):
            return matches
        window, elements = lookup.get_window(frame), lookup.list_elements(frame)
        if (window or elements) and context.clock.now() - frames.still_since > _LIST_STILL_S:
            return window.shown if window else get_bounding_box(elements)
        raise NotReady("no list with it opened")

    matches = verb.wait_until(what, find_option_or_list, "did not appear")
    window = lookup.get_window(frames.current)
    scroller = (
        Scroller(verb, matches)
        if isinstance(matches, Box)
        else window and Scroller(verb, window.shown)
    )
    if isinstance(matches, Box):
        assert scroller
        # The tree does not follow the scrolling of a list that is a window.
        lookup.uses_tree &= not (window and lookup.text)
        search = lookup.text if window and lookup.text else lookup
        matches = scroll_until_found(verb, search, scroller, option, what)
    target = verb.find_target(lookup, matches)
    if isinstance(item := target.match, Element):
        verb.wait_until(what, partial(_require_unique, context, item, option), "could not be read")
    elif scroller and window and not lookup.has_tree:
        _require_unique_in_pixels(verb, lookup, scroller, window.shown, option)
        target = verb.find_target(lookup, scroll_until_found(verb, lookup, scroller, option, what))
    return target


def _require_unique(context: TaskContext, element: Element, option: Name) -> None:
    names = call_tree(context, partial(context.elements.list_options, element))
    _raise_if_repeated(option, sum(match_name(name, [option], "option") == 0 for name in names))


def _require_unique_in_pixels(
    verb: Verb, lookup: _OptionLookup, scroller: Scroller, bounds: Box, option: Name
) -> None:
    """Scroll through a list that may be longer than its window, and end with the option in view."""
    frames = verb.context.frames
    item = lookup.find(frames.current)[0]
    if bounds.height < _MIN_SCROLLING_ROW_COUNT * item.height:
        return
    positions = [item.y + scroller.offset]
    all_text = TextLookup(verb.context, TextQuery(), lambda _: bounds)

    def list_names() -> list[str | None]:
        return [line.name for line in all_text.find(frames.current)]

    for direction in (DOWN, UP):
        for _ in range(MAX_PAGE_COUNT):
            names, offset = list_names(), scroller.offset
            if not scroller.scroll_page(direction, proves_end=False) or list_names() == names:
                scroller.offset = offset  # at most the highlight has moved
                break
            for match in lookup.find(frames.current):
                if all(abs(match.y + scroller.offset - y) > item.height / 2 for y in positions):
                    positions.append(match.y + scroller.offset)
    _raise_if_repeated(option, len(positions))


def _raise_if_repeated(option: Name, count: int) -> None:
    if count > 1:
        raise ExpectationFailed(
            f'The list has {count} options "{format_name(option)}", so none was chosen. '
            "Open the list, and click the one that you mean.",
            f'one option "{format_name(option)}"',
            Miss(),
        )


def _shows_option(context: TaskContext, field: Box, option: Name) -> bool:
    frame, bounds = context.frames.current, field
    if isinstance(field, Element):
        if field.value:
            return match_name(field.value, [option], "option") == 0
        # A searchable drop-down draws its choice behind an empty text field.
        labels = ElementLookup(context, ["label"]).find_matches(frame)
        if labels := [label for label in labels if label.intersection(field)]:
            return bool(filter_by_name(labels, [option], "option"))
        bounds = field.copy(-6, -4, max(12, 240 - field.width), 8)
    if unreadable(context, option):
        return False
    # In grey, the field is read alone, so OCR cannot join its text to a label that touches it.
    queries = [
        TextQuery([option], Extent.LABEL, grey=is_alone) for is_alone in {False, bounds is field}
    ]
    return any(TextLookup(context, query, lambda _: bounds).find(frame) for query in queries)
