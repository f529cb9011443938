"""A click in two phases. Most controls act on the release, so a press that missed can be cancelled."""

import contextlib
import copy
import logging
from collections.abc import Callable, Sequence
from functools import partial

from ok_worker.actions.points import Point
from ok_worker.actions.release_check import POLL_INTERVAL_S, RAW_CLICK_ADVICE, check_release
from ok_worker.box import Box, Patch, crop_image, whole
from ok_worker.context.source_code import at_line
from ok_worker.context.task_context import PendingValue, TaskContext
from ok_worker.elements.element import Element
from ok_worker.elements.source import FIELDS, MENU_ITEMS, ElementQuery
from ok_worker.errors import (
    CaptureException,
    DialogOpened,
    ExpectationFailed,
    InputError,
    Miss,
    suppress_missing_target,
)
from ok_worker.layers import layer_at
from ok_worker.locators.element_lookups import call_tree, is_tree_cached
from ok_worker.locators.targets import STABLE_INTERVAL_S, Target
from ok_worker.locators.waits import NotReady, Unanswered
from ok_worker.vision import displacement
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import identical

log = logging.getLogger("ok")

_RELEASE_ACTIVATED_ROLES = ("button", "link", "checkbox", "radio")
_MAX_HOLD_S = 0.1
_MAX_FOCUS_HOLD_S = 0.24  # applications take a longer press for another gesture
_MAX_BUSY_HOLD_S = 2.5  # for a busy application to handle the press
_MAX_OPTION_HOLD_S = 0.5  # a list that has closed or moved may be painted late
_MAX_FOLLOW_S = 0.3
_MIN_OVERLAY_FRACTION = 0.25
_MIN_BACKDROP_FRACTION = 0.6
_CONTEXT_MARGIN = 60


class _Unrepeatable(NotReady):
    """The press itself may have caused the change, so a second one could act twice."""


class Press:
    """Owns the left button while it is held. Leaving its context cancels a press that remains."""

    def __init__(
        self,
        context: TaskContext,
        target: Target,
        verify_values: Callable[[], None],
        *,
        has_values: bool,
        is_idempotent: bool,
        is_option: bool,
    ) -> None:
        self.is_held = False
        self._context, self._target, self._verify_values = context, target, verify_values
        self._has_values, self._is_idempotent = has_values, is_idempotent
        self._is_option = is_option
        self._point, self._latency, self._press_count = (0, 0), 0.0, 0
        self._rows: list[Patch] = []
        self._frame: Frame | None = None

    def __enter__(self) -> None:
        return

    def __exit__(self, *_: object) -> None:
        self._cancel()

    def hold_button(self, point: Point, unhovered_frame: Frame, min_seconds: float) -> None:
        """Press at `point`, and return with the button held if the press has reached the target."""
        context, target = self._context, self._target
        self._point, self._frame, match = point, unhovered_frame, target.match
        anchor = next((patch.bounds for patch in target.anchor_patches), None)
        if anchor and anchor.y < match.bottom and match.y < anchor.bottom:
            self._rows = displacement.copy_row_patches(unhovered_frame.pixels, match, anchor)
        with context.device.keep_focus():
            before = context.frames.take()
            if layer_at(before.layers, Box(*point)) != layer_at(
                unhovered_frame.layers, Box(*point)
            ):
                raise NotReady("a dialog or menu has opened or closed there", match)
            if self._has_anchor_changed(before) or self._has_moved(unhovered_frame, before):
                raise NotReady("it is still moving or changing", match)
            try:
                context.interaction.mouse_down(*point)
            except DialogOpened:
                raise NotReady("a dialog has opened", match) from None
        self.is_held, self._press_count = True, self._press_count + 1
        try:
            with suppress_missing_target():  # the press itself may have closed the target
                self._watch_press(before, min_seconds)
        except NotReady as error:
            if self._has_opened_menu():
                self._rows = []
                return
            self._cancel()
            is_repeatable = self._is_option or not isinstance(error, _Unrepeatable)
            if self._is_idempotent or (is_repeatable and self._press_count == 1):
                raise
            raise ExpectationFailed(
                f"{target.what} was pressed, but the click was cancelled: {error.miss.seen[0]}. "
                f"The press may have acted on the application. {RAW_CLICK_ADVICE}.",
                "a target that stays in position during a click",
                Miss(error.miss.seen, None, [match], "pressed"),
            ) from None

    def get_pressed_frame(self) -> Frame | None:
        """Return the frame on which the target was resolved, if the button is held."""
        return self._frame if self.is_held else None

    def check_after_release(self, values: Sequence[PendingValue]) -> None:
        """Call once the click has been sent. See `check_release`."""
        was_held, self.is_held = self.is_held, False
        if was_held:
            check_release(self._context, self._target, values, self._rows, self._latency)

    def _watch_press(self, before: Frame, min_seconds: float) -> None:
        """Wait until the application shows that it has handled the press, and check the target."""
        context, target, match = self._context, self._target, self._target.match
        role = match.role if isinstance(match, Element) else ""
        if self._has_window_closed(before, context.frames.take(0)):
            # The press has reached something else, or has closed it. Neither needs a release.
            context.interaction.move(*get_far_corner(before, self._point))
            return
        if isinstance(match, Element) and match.level and role in ("option", *MENU_ITEMS):
            context.rest(min_seconds)
            self._wait_for_event_loop()
            layer, layers = (
                layer_at(before.layers, Box(*self._point)),
                context.frames.take(0).layers,
            )
            if layer and any(
                other.window == layer.window and other.footprint != layer.footprint
                for other in layers
            ):
                raise _Unrepeatable("its list moved")
            return  # nothing moves inside a menu's own window
        self._wait_for_event_loop()
        is_release_activated = role in _RELEASE_ACTIVATED_ROLES
        awaits_focus = (
            isinstance(match, Element)
            and not match.focused
            and (is_release_activated or role in FIELDS[:2])
        )
        start_time, has_focus = context.clock.now(), False
        deadline = start_time + (_MAX_FOCUS_HOLD_S if awaits_focus else _MAX_HOLD_S)
        if self._is_option:
            deadline = start_time + _MAX_OPTION_HOLD_S
        if self._has_values and awaits_focus and is_tree_cached(context, match):
            deadline = start_time + _MAX_BUSY_HOLD_S
        while not has_focus:
            context.rest(POLL_INTERVAL_S)
            has_focus = awaits_focus and self._has_focus(match)
            frame = context.frames.take(0)
            if frame.layers != before.layers or (has_focus and role in FIELDS):
                return  # the press has opened a list or a menu, or has done all that it is for
            if not awaits_focus and self._is_displaced(before, frame, is_release_activated):
                return
            elapsed = context.frames.taken_at - start_time
            is_repainted = not identical(
                crop_image(before.pixels, match), crop_image(frame.pixels, match)
            )
            if is_repainted and not self._latency:
                self._latency = elapsed
            # A hover effect may also repaint it, so that counts only after a frame interval.
            is_acknowledged = is_repainted and elapsed > STABLE_INTERVAL_S
            # Until a busy application has handled the press, no field has lost the focus.
            if self._has_values and not role and frame is before and elapsed < _MAX_BUSY_HOLD_S:
                continue
            if (is_acknowledged and not awaits_focus) or context.frames.taken_at > deadline:
                break
        if self._is_displaced(before, frame, is_release_activated):
            return
        if (
            not has_focus
            and (is_release_activated or not role)
            and self._has_backdrop_faded(before, frame)
        ):
            raise NotReady("a layer that is fading out covers it", match)
        context.rest(start_time + min_seconds - context.clock.now())
        if isinstance(match, Element) and self._has_values and not has_focus:
            self._wait_for_renderer(match, start_time + _MAX_BUSY_HOLD_S)
        if isinstance(match, Element) and (is_release_activated or role == "option"):
            point = self._point
            self._require_same_element(match, has_focus)
            if self._point != point:  # it has been followed, and checked there
                return
        is_in_position = all(
            displacement.is_patch_at(frame.pixels, patch) for patch in target.patches
        )
        if role in ("button", "link") or (is_in_position and not role):
            self._verify_values()  # the press has moved the focus, which may have changed a field
        self._is_displaced(before, context.frames.take(0), is_release_activated)

    def _wait_for_event_loop(self) -> None:
        """A frozen application looks still, and may resume an animation before it sees the press."""
        context, start_time = self._context, self._context.clock.now()
        context.device.wait_until_responsive(_MAX_BUSY_HOLD_S)
        if context.clock.now() - start_time > _MAX_HOLD_S:
            context.rest(2 * _MAX_HOLD_S)  # for its first frame

    def _wait_for_renderer(self, match: Element, deadline: float) -> None:
        """Return once the tree has the effects of the press, or at `deadline`."""
        context = self._context
        while context.clock.now() < deadline:
            with contextlib.suppress(Unanswered):
                if (
                    call_tree(context, partial(context.elements.flush_updates, match))
                    <= STABLE_INTERVAL_S
                ):
                    return
            context.rest(POLL_INTERVAL_S)

    def _is_displaced(self, before: Frame, frame: Frame, is_release_activated: bool) -> bool:
        """Raise if a release would miss the target. Return True if no further check applies."""
        context, target = self._context, self._target
        if frame is before or frame.layers != before.layers:
            return False
        if self._has_anchor_changed(frame):
            anchors = target.anchor_patches
            has_moved = any(
                displacement.has_patch_moved(before.pixels, frame.pixels, a) for a in anchors
            )
            if not has_moved and self._is_under_pointer():
                return False  # as when its row is highlighted
            if self._follow_element():
                return True
            raise (NotReady if is_release_activated and has_moved else _Unrepeatable)(
                "its row moved or changed"
            )
        if self._has_moved(before, frame):
            if self._follow_element():
                return True
            raise _Unrepeatable("it moved")
        if target.is_feature or target.is_in_position(frame):
            return False
        fraction = displacement.measure_changed_fraction(before.pixels, frame.pixels)
        if (fraction < _MIN_OVERLAY_FRACTION and not self._is_option) or self._is_under_pointer():
            return False
        if is_release_activated or self._is_idempotent:
            raise _Unrepeatable("the screen changed")
        # Games and tabs act on the press. A release could activate whatever has appeared there.
        context.interaction.move(*get_far_corner(frame, self._point))
        if self._is_option:  # select_option verifies the choice
            return True
        context.note(
            f"{target.what} disappeared during the press{at_line()}, so it was released elsewhere."
        )
        return True

    def _has_opened_menu(self) -> bool:
        """Return whether the press has moved the focus into a menu, which hides the page."""
        context, match = self._context, self._target.match
        if not isinstance(match, Element) or match.role not in ("button", "combobox"):
            return False
        query = ElementQuery(("option", *MENU_ITEMS), focused_only=True, pages_only=True)
        try:
            items = map(
                Element, call_tree(context, lambda _: context.elements.find_elements(query))
            )
        except NotReady:
            return False
        return any(item.focused and not item.contains(Box(*self._point)) for item in items)

    def _is_under_pointer(self) -> bool:
        """Return whether the target is still found there, although its pixels have changed."""
        context, target, match = self._context, self._target, self._target.match
        try:
            if isinstance(match, Element) and call_tree(
                context, partial(context.elements.find_obstacle, match)
            ):
                return False
            current = copy.copy(target).resolve()
        except NotReady:
            return False
        is_same = getattr(current, "ref", "") == getattr(match, "ref", "")
        return is_same and current.contains(Box(*self._point))

    def _follow_element(self) -> bool:
        """Move the pointer along with an element whose focus shows that it has received the press."""
        context, target, match = self._context, copy.copy(self._target), self._target.match
        if not (isinstance(match, Element) and match.role in _RELEASE_ACTIVATED_ROLES):
            return False
        deadline, current = context.clock.now() + _MAX_FOLLOW_S, None
        while not current and context.clock.now() < deadline:
            with contextlib.suppress(NotReady):
                current = target.resolve_stable()
        if not (isinstance(current, Element) and current.ref == match.ref and current.focused):
            return False
        if call_tree(context, partial(context.elements.find_obstacle, current)):
            return False
        self._verify_values()
        self._point, self._rows = current.center(), []
        context.interaction.move(*self._point)
        return True

    def _has_window_closed(self, before: Frame, frame: Frame) -> bool:
        """Return whether the menu or dialog that was under the pointer has closed."""
        layer = layer_at(before.layers[1:], Box(*self._point))
        return bool(layer and layer.window not in {other.window for other in frame.layers})

    def _has_backdrop_faded(self, before: Frame, frame: Frame) -> bool:
        """Return whether a translucent layer over most of the window has faded since `before`."""
        if before.pixels.shape != frame.pixels.shape or not self._target.patches:
            return False
        changed = displacement.measure_changed_fraction(before.pixels, frame.pixels, tolerance=0)
        if changed < _MIN_BACKDROP_FRACTION:
            return False
        bounds = self._target.patches[0].bounds
        return all(
            displacement.measure_gain(frame.pixels, displacement.copy_patch(before.pixels, box)) > 1
            for box in (bounds.scale(3), whole(frame.pixels))
        ) and displacement.is_patch_at(frame.pixels, self._target.patches[0])

    def _has_anchor_changed(self, frame: Frame) -> bool:
        return not all(
            displacement.is_patch_at(frame.pixels, p) for p in self._target.anchor_patches
        )

    def _has_moved(self, before: Frame, frame: Frame) -> bool:
        target = self._target
        if (
            target.is_feature
            or not target.patches
            or displacement.is_patch_at(frame.pixels, target.patches[0])
        ):
            return False
        bounds = target.patches[0].bounds
        return any(
            displacement.has_patch_moved(before.pixels, frame.pixels, patch)
            for patch in (
                target.patches[0],
                displacement.copy_patch(
                    before.pixels, bounds.copy(-_CONTEXT_MARGIN, 0, 2 * _CONTEXT_MARGIN)
                ),
            )
        )

    def _has_focus(self, match: Box) -> bool:
        assert isinstance(match, Element)
        try:
            described = call_tree(
                self._context,
                lambda _: self._context.elements.refresh_element(match, _MAX_FOCUS_HOLD_S),
            )
        except Unanswered:
            return False
        return bool(described and described.get("focused"))

    def _require_same_element(self, match: Element, has_focus: bool) -> None:
        context, target = self._context, self._target
        try:
            current = target.resolve()
        except NotReady as error:
            # A menu that opens on the press removes the page from the tree.
            if isinstance(error, Unanswered) or not target.anchor_patches:
                return
            raise _Unrepeatable(error.miss.seen[0]) from None
        assert isinstance(current, Element)
        is_same, is_under_pointer = current.ref == match.ref, current.contains(Box(*self._point))
        if is_same and not is_under_pointer and self._follow_element():
            return
        if not (is_same and is_under_pointer):
            is_other_row = target.anchor_patches and not (is_same or is_under_pointer)
            raise (NotReady if is_other_row else _Unrepeatable)("it was replaced or moved")
        if has_focus or match.focused:
            return
        query = ElementQuery(_RELEASE_ACTIVATED_ROLES, focused_only=True)
        for other in map(
            Element, call_tree(context, lambda _: context.elements.find_elements(query))
        ):
            is_foreign = other.focused and other.ref != match.ref and not match.contains(other)
            if is_foreign and other.contains(Box(*self._point)) and other.name != match.name:
                raise NotReady(f'"{other.name}" covers it', other)

    def _cancel(self) -> None:
        if not (self.is_held and self._frame):
            return
        self.is_held = False
        log.debug("The press on %s was cancelled", self._target.what)
        with self._context.sending(releases=True) as device:
            try:
                device.move(*get_far_corner(self._frame, self._point))
            except CaptureException, InputError:
                log.debug("The pointer could not be moved before the release")
            finally:
                device.button("left", False)


def get_far_corner(frame: Frame, point: Point) -> Point:
    """Return the corner of the client area that is farthest from `point`."""
    (x, y), (width, height) = point, frame.client
    return (1 if x > width / 2 else width - 2), (1 if y > height / 2 else height - 2)
