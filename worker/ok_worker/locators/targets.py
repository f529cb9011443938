"""`Target`: a match that input is aimed at, and that is found again before each use."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from ok_protocol.locator import Cell
from ok_worker.box import Box, Origin, Patch, listed
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import UnknownResult
from ok_worker.locators.element_lookups import ElementLookup, call_tree
from ok_worker.locators.lookups import FeatureLookup, Lookup, quoted
from ok_worker.locators.names import filter_by_name
from ok_worker.locators.resolver import build_lookup, remove_overlaps
from ok_worker.locators.waits import NotReady
from ok_worker.vision.displacement import copy_patch, is_blank, is_patch_at
from ok_worker.vision.frame import Frame

STABLE_INTERVAL_S = 0.035  # a little more than one frame at 30 Hz
_ANIMATED_CONTENT_S = 1.5  # after which stable bounds count, although the pixels keep changing
_CONTEXT_MARGINS = 150, 24  # around a blank control, so that its label is included


class Target:
    """Owns the latest match of a lookup, and the pixels that identified it."""

    def __init__(
        self,
        context: TaskContext,
        origin: Origin,
        lookup: Lookup | None,
        accepts: Callable[[Box], object] = lambda match: True,
    ) -> None:
        """With no `lookup`, an element is found by its reference, and a box is fixed."""
        self.match, self.patches, self.lookup = origin.match, origin.patches, lookup
        self.neighbour: Patch | None = None  # shows the position when input has displaced the label
        self._context = context
        self._accepts = accepts
        self._stable_since: tuple[list[int], float] = [], math.inf
        self._stable_state: tuple[int, Frame] | None = None  # for the next call only
        self._is_anchored = len(origin.patches) > 1

    @classmethod
    def from_box(cls, context: TaskContext, box: Box) -> Target:
        origin = box.origin or Origin(None, box)
        if not (locator := origin.locator):
            return cls(context, origin, None)

        def accepts(match: Box) -> bool:
            """A pattern, or a list of names, may now match something else."""
            is_literal = isinstance(locator.text or locator.label or locator.feature, str)
            if is_literal or isinstance(locator.box, Cell) or match.name == origin.match.name:
                return True
            # If the pixels are the same, only the tree had an outdated name.
            names, pixels = listed(locator.name), context.frames.current.pixels
            is_match = not names or bool(filter_by_name([match], names))
            return is_match and all(is_patch_at(pixels, patch) for patch in origin.patches)

        return cls(context, origin, build_lookup(context, locator), accepts)

    @property
    def what(self) -> str:
        if isinstance(self.match, Element):
            return f'{self.match.role} "{self.match.name}"'
        return self.lookup.what if self.lookup else "the position"

    @property
    def is_feature(self) -> bool:
        return isinstance(self.lookup, FeatureLookup)

    @property
    def anchor_patches(self) -> Sequence[Patch]:
        return self.patches[1:]

    def accept_any_name(self) -> None:
        self._accepts = lambda match: True

    def is_in_position(self, frame: Frame) -> bool:
        """Return whether `frame` shows the pixels that identified the match, where they were."""
        alternatives = [[self.neighbour, *self.anchor_patches]] if self.neighbour else []
        return any(
            all(is_patch_at(frame.pixels, patch) for patch in patches)
            for patches in (self.patches, *alternatives)
        )

    def resolve(self, *, may_be_out_of_view: bool = False) -> Box:
        """Return the current match, or raise `NotReady`."""
        context, match = self._context, self.match
        if isinstance(match, Element) and not self._is_anchored:
            described = call_tree(context, partial(context.elements.refresh_element, match))
            is_in_view = described and "level" in described
            if described and (is_in_view or may_be_out_of_view):
                if not self._accepts(current := Element(described)):
                    raise NotReady(f"it is now {quoted(current)}. Find it again", current)
                self.match = current
                return current
            if described:
                raise NotReady("it is scrolled out of view, or hidden")
        frame = context.frames.current
        is_pixel_match = not (isinstance(match, Element) or self.is_feature)
        if is_pixel_match and self.is_in_position(frame):
            return match
        self.match = self._find_again(frame)
        return self.match

    def resolve_stable(self, *, may_be_out_of_view: bool = False) -> Box:
        """Return the match once it is at rest, and the tree has caught up with its pixels."""
        context, state, self._stable_state = self._context, self._stable_state, None
        if state == (context.frames.inputs, context.frames.current):
            return self.match
        for _ in range(2):
            if not isinstance(match := self.match, Element):
                return self.resolve()
            lag = call_tree(context, partial(context.elements.flush_updates, match))
            interval = max(lag, STABLE_INTERVAL_S)
            reference = context.elements.get_frame_before(interval)
            context.frames.expire()
            match = self.resolve(may_be_out_of_view=may_be_out_of_view)
            if not context.answers.is_live or match.bbox == [0, 0, 1, 1]:
                return match
            self._copy_element_patches(context.frames.current)
            if self._stable_since[0] != match.bbox:
                self._stable_since = match.bbox, context.clock.now()
            is_animated = context.clock.now() - self._stable_since[1] > _ANIMATED_CONTENT_S
            patches = self.anchor_patches if is_animated else self.patches
            if reference and all(is_patch_at(reference.pixels, patch) for patch in patches):
                self._stable_state = context.frames.inputs, context.frames.current
                return match
            context.rest(min(interval, 0.1))
        raise NotReady("it is still moving or changing", self.match)

    def _copy_element_patches(self, frame: Frame) -> None:
        if is_blank(patch := copy_patch(frame.pixels, self.match)):
            dx, dy = _CONTEXT_MARGINS
            patch = copy_patch(frame.pixels, self.match.copy(-dx, -dy, 2 * dx, dy))
        self.patches = [patch, *self.anchor_patches]

    def _find_again(self, frame: Frame) -> Box:
        if not (lookup := self.lookup):
            raise NotReady("it is no longer showing. Find it again")
        try:
            matches = lookup.find(frame)
        except UnknownResult as error:
            raise NotReady(error.miss.seen[0]) from None
        matches = list(filter(self._accepts, matches))
        matches = remove_overlaps(matches) if matches and self.is_feature else matches
        if len(matches) > 1:
            raise NotReady(f"it now has {len(matches)} matches. Choose one with box=", *matches)
        if not matches:
            if isinstance(self.match, Element):  # raises `Unanswered` if that is the cause
                call_tree(
                    self._context, partial(self._context.elements.refresh_element, self.match)
                )
            miss = lookup.doubt(frame) if isinstance(lookup, ElementLookup) else None
            raise NotReady(miss.seen[0] if miss else "it is no longer showing", self.match)
        landmarks = lookup.list_landmarks(frame, matches[0])
        self.patches = [copy_patch(frame.pixels, landmark) for landmark in landmarks]
        return matches[0]
