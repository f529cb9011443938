"""The steps that all input aimed at a locator passes through. See docs/locators.md."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ok_protocol.locator import Locator
from ok_worker.actions import pending
from ok_worker.actions.gestures import Click, Gestures
from ok_worker.actions.points import Point, get_point_in
from ok_worker.actions.press import Press, get_far_corner
from ok_worker.box import Box, Origin, from_bbox
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.elements.source import MENU_ITEMS
from ok_worker.layers import layer_at
from ok_worker.locators.element_lookups import call_tree, is_tree_cached
from ok_worker.locators.lookups import TextLookup, TextQuery, require_one, unreadable
from ok_worker.locators.resolver import expect_locator
from ok_worker.locators.targets import STABLE_INTERVAL_S, Target
from ok_worker.locators.waits import NotReady, Unanswered, wait_until_ready
from ok_worker.vision.displacement import is_patch_at, is_patch_dimmed, measure_changed_fraction
from ok_worker.vision.frame import Frame
from ok_worker.vision.ocr.phrases import Extent

_MAX_TAP_S = 0.1  # a longer press is sent as it was asked for
_MAX_TRANSITION_S = 0.8  # after input, for which changes elsewhere in the frame delay a click
_MAX_OPENING_S = 2.0  # after input, for which an item whose text OCR cannot find delays a click
_TRANSITION_TAIL_S = 0.12
_MIN_TRANSITION_FRACTION = 0.004


class Pipeline:
    """Brings one target to the state in which input would reach it."""

    def __init__(
        self,
        context: TaskContext,
        target: Target,
        timeout: float = 0,
        get_point: Callable[[Box], Point] = get_point_in,
    ) -> None:
        """`get_point` gives the point to aim at, from the current match."""
        self._context, self._target, self._timeout = context, target, timeout
        self._get_point, self._initial_match = get_point, target.match
        self._has_moved_pointer_away = False
        self._input_time, self._transition_end = context.frames.input_time, 0.0
        # Posted messages and a project's own interaction get each click as one call.
        is_real = context.interaction.kind in ("PyDirect", "Pynput") and not context.own_interaction
        self._uses_pointer = is_real and context.is_executor_thread()

    def click(
        self,
        click: Click,
        *,
        submits: bool = False,
        is_idempotent: bool = False,
        is_option: bool = False,
    ) -> None:
        """Send `click` once. If it `submits`, pending values are checked first."""
        context, target = self._context, self._target
        verify_values = partial(pending.verify_values, context) if submits else lambda: None
        is_tap = (click.button, click.count) == ("left", 1) and click.down_time < _MAX_TAP_S
        values = pending.list_values(context) if submits else []
        is_watched = bool(target.anchor_patches if target.is_feature else target.patches)
        is_watched |= isinstance(target.match, Element)
        is_two_phase = is_tap and self._uses_pointer and bool(values or is_watched)
        press = Press(
            context,
            target,
            verify_values,
            has_values=bool(values),
            is_idempotent=is_idempotent,
            is_option=is_option,
        )

        def send_press(point: Point, unhovered_frame: Frame) -> None:
            if is_two_phase:
                press.hold_button(point, unhovered_frame, click.down_time)

        with self._restore_pointer(click), press:
            try:
                point = self.prepare(verify_values, send_press)
            finally:
                if submits:
                    pending.discard_values(context)
            gestures = Gestures(context, handles_popups=not context.answers.is_live)
            gestures.click(point, click, press.get_pressed_frame())
            press.check_after_release(values if target.lookup or target.patches else [])

    def prepare(
        self,
        verify_values: Callable[[], None] = lambda: None,
        send_press: Callable[[Point, Frame], None] = lambda point, frame: None,
    ) -> Point:
        """Return the point, once the pointer is there and the target is under it."""
        context, target = self._context, self._target
        key = f"the state of {target.what}"  # recordings have it under this key
        context.handle_popups()
        if not context.answers.is_live:
            return self._get_recorded_point(key)

        def attempt() -> Point:
            verify_values()  # first, since a cancelled press is more than a wait
            frame, point = self._check_actionability()
            self._hit_test(point)
            send_press(point, frame)
            return point

        with context.hide_steps(can_restart=context.activity.can_restart), context.waiting():
            point = wait_until_ready(
                context, target.what, attempt, "could not be clicked", self._timeout
            )
        if target.match.bbox != self._initial_match.bbox or isinstance(target.match, Element):
            movement = {"bbox": target.match.bbox, "initial_bbox": self._initial_match.bbox}
            context.answers.ask(key, lambda: {"found": movement})
        return point

    def _get_recorded_point(self, key: str) -> Point:
        """In a replay or a screenshot test, a capture would advance to the next image."""
        context, match = self._context, self._target.match
        answer: dict[str, Any] = context.answers.ask(key, dict) or {}
        recorded = answer.get("found")
        # Another match of the same name, such as the button of another row, has not moved there.
        if recorded and from_bbox(recorded.get("initial_bbox", match.bbox)).contains(
            Box(*match.center())
        ):
            match = from_bbox(recorded["bbox"])
        elif isinstance(match, Element) and (match.covered or not match.enabled):
            what, failure = self._target.what, "could not be clicked"
            wait_until_ready(context, what, self._check_actionability, failure, self._timeout)
            match = self._target.match
        return self._get_point(match)

    def _check_actionability(self) -> tuple[Frame, Point]:
        context, target = self._context, self._target
        origin_patches = target.patches
        try:
            match = target.resolve_stable()
        except NotReady as error:
            if not (isinstance(error, Unanswered) or isinstance(target.match, Element)):
                self._move_pointer_away(target.match)  # a hover effect or tooltip may be hiding it
            raise
        frame, point = context.frames.current, self._get_point(match)
        if not isinstance(match, Element):
            is_hovered = match.contains(Box(*(context.device.pointer() or (-1, -1))))
            if (
                origin_patches
                and not (is_hovered or target.is_feature)
                and (
                    is_patch_at(frame.pixels, origin_patches[0])
                    and is_patch_dimmed(frame.pixels, origin_patches[0])
                )
            ):
                raise NotReady("it has been dimmed, as by a dialog's backdrop", match)
        elif not match.enabled:
            raise NotReady("it is disabled", match)
        elif match.covered:
            raise NotReady("a dialog or menu covers it", match)
        elif (layer := layer_at(frame.layers[match.level + 1 :], Box(*point))) and layer.is_tooltip:
            self._move_pointer_away(layer.shown.scale(3))
            raise NotReady("a tooltip covers it", match)
        return frame, point

    def _hit_test(self, point: Point) -> None:
        context, target = self._context, self._target
        match, before = target.match, context.frames.current
        if isinstance(match, Element) and match.contains(Box(*point)):
            obstacle = call_tree(context, partial(context.elements.find_obstacle, match))
            if obstacle:
                raise NotReady(obstacle, match)
        patches = (
            target.anchor_patches
            if target.is_feature or isinstance(match, Element)
            else target.patches
        )
        if self._uses_pointer and context.device.pointer() != point:
            context.interaction.move(*point)
        if patches and not isinstance(match, Element):
            context.rest(STABLE_INTERVAL_S)
        after = context.frames.take() if patches or isinstance(match, Element) else before
        if not all(is_patch_at(after.pixels, patch) for patch in patches):
            raise NotReady("it is still moving or changing", match)
        if layer_at(after.layers, Box(*point)) != layer_at(before.layers, Box(*point)):
            raise NotReady("a dialog or menu has opened over it", match)
        if not isinstance(match, Element):
            if target.patches and not target.is_feature:
                self._require_no_transition(before, after)
        elif not context.elements.has_exact_hit_test(match):
            self._require_painted(match, after)
            earlier = context.elements.get_frame_before(STABLE_INTERVAL_S)
            self._require_no_transition(earlier or before, after)

    def _require_painted(self, match: Element, frame: Frame) -> None:
        """A page's list is in the tree, with the bounds of its first frame, before it is painted."""
        context = self._context
        if match.level or match.role not in ("option", *MENU_ITEMS) or not match.name:
            return
        if context.clock.now() > self._input_time + _MAX_OPENING_S or unreadable(
            context, match.name
        ):
            return
        query = TextQuery([match.name], Extent.PART, any_case=True)
        if is_tree_cached(context, match) and not TextLookup(context, query, lambda _: match).find(
            frame
        ):
            raise NotReady("its text is not at the bounds that the application reports", match)

    def _require_no_transition(self, before: Frame, after: Frame) -> None:
        """A menu that is fading out takes clicks, even once it is invisible, and in no tree."""
        now = self._context.clock.now()
        if now > self._input_time + _MAX_TRANSITION_S or before.layers != after.layers:
            return
        hovered = self._target.match.copy(-40, -20, 80, 40)
        fraction = measure_changed_fraction(before.pixels, after.pixels, hovered, tolerance=0)
        if fraction > _MIN_TRANSITION_FRACTION:
            self._transition_end = now + _TRANSITION_TAIL_S
        if now < self._transition_end:
            raise NotReady("the screen is still changing")

    def _move_pointer_away(self, bounds: Box) -> None:
        context = self._context
        is_over = bounds.scale(1.5).contains(Box(*(context.device.pointer() or (-1, -1))))
        if is_over and self._uses_pointer and not self._has_moved_pointer_away:
            self._has_moved_pointer_away = True
            context.interaction.move(*get_far_corner(context.frames.current, bounds.center()))

    @contextlib.contextmanager
    def _restore_pointer(self, click: Click) -> Iterator[None]:
        context = self._context
        restores = self._uses_pointer and (click.move_back or not click.move)
        origin = context.device.pointer() if restores else None
        yield
        if origin:
            with context.sending(releases=True, has_effect=False) as device:
                device.put_pointer_back(*origin)


def send_click(context: TaskContext, position: Locator | Box | Point | None, click: Click) -> None:
    """Click a position, outside a verb."""
    pipeline = None
    if isinstance(position, Locator | Box):
        box, pipeline = _build_pipeline(context, position)
        position, click = get_point_in(box), replace(click, name=click.name or box.name)
    if position and not pipeline and pending.list_values(context):
        pipeline = Pipeline(context, Target(context, Origin(None, Box(*position)), None))
    if pipeline:
        pipeline.click(click, submits=True)
    else:
        pending.submit_values(context)
        Gestures(context).click(position, click)


def resolve_point(context: TaskContext, position: Locator | Box | Point | None) -> Point | None:
    """Return the pixel for input other than a click, which the caller then sends at once."""
    if not isinstance(position, Locator | Box):
        return position
    box, pipeline = _build_pipeline(context, position)
    return pipeline.prepare() if pipeline else get_point_in(box)


def _build_pipeline(context: TaskContext, position: Locator | Box) -> tuple[Box, Pipeline | None]:
    """There is no pipeline for a box that is only a position, such as one from `find_one`."""
    timeout, start_time = context.settings.wait_until_timeout, context.clock.now()
    box = expect_locator(context, position, timeout) if isinstance(position, Locator) else position
    require_one(box)
    if not (box.origin or isinstance(box, Element)):
        return box, None
    target = Target.from_box(context, box)
    found = target.match

    def get_point(match: Box) -> Point:
        if box.bbox == found.bbox:
            return get_point_in(match)
        return get_point_in(box.copy(match.x - found.x, match.y - found.y))

    remaining = (
        max(start_time + timeout - context.clock.now(), 1) if box is not position else timeout
    )
    return box, Pipeline(context, target, round(remaining), get_point)
