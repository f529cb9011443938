"""Turning a `Locator` into a lookup, and a region into bounds."""

import copy
import functools
from collections.abc import Sequence

from ok_protocol.locator import Cell, Locator, Relative
from ok_worker.box import Box, Name, Origin, from_bbox, listed, whole
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import Miss, UnknownResult
from ok_worker.locators.cells import CellLookup, build_cell_region
from ok_worker.locators.controls import ANY_CONTROL, ControlKind, ControlLookup
from ok_worker.locators.element_lookups import ElementLookup, query_tree
from ok_worker.locators.geometry import (
    AnchoredRegion,
    Fractions,
    Region,
    Where,
    everywhere,
    from_fractions,
)
from ok_worker.locators.lookups import (
    FeatureLookup,
    Lookup,
    TextLookup,
    TextQuery,
    require_one,
    unreadable,
)
from ok_worker.locators.regions import Anchor, build_relative_region
from ok_worker.locators.waits import expect
from ok_worker.vision.displacement import copy_patch, is_patch_at
from ok_worker.vision.features.search import Search
from ok_worker.vision.frame import Frame
from ok_worker.vision.ocr.phrases import Extent

_MAX_CANDIDATE_COUNT = 10
_ANCHOR_ROLES = ("label", "link", "cell", "columnheader")
_NAMED_REGIONS = {
    "top": (0, 0, 1, 0.5),
    "bottom": (0, 0.5, 1, 0.5),
    "left": (0, 0, 0.5, 1),
    "right": (0.5, 0, 0.5, 1),
    "top_left": (0, 0, 0.5, 0.5),
    "top_right": (0.5, 0, 0.5, 0.5),
    "bottom_left": (0, 0.5, 0.5, 0.5),
    "bottom_right": (0.5, 0.5, 0.5, 0.5),
}


def build_lookup(context: TaskContext, locator: Locator, kind: ControlKind = ANY_CONTROL) -> Lookup:
    """`kind` is the control that a `label` stands for."""
    where = build_where(context, locator.box, uses_tree=bool(locator.role or locator.label))
    if locator.role == "cell" and isinstance(locator.box, Cell) and not locator.name:
        return CellLookup(context, locator.box, where)
    if locator.role:
        return ElementLookup(context, [locator.role], listed(locator.name), where)
    if locator.label:
        return ControlLookup(context, kind, locator.label, where)
    if locator.feature:
        features = [locator.feature] if isinstance(locator.feature, str) else locator.feature
        names = tuple(getattr(name, "value", name) for name in features)  # a str enum's too
        search = Search(names, threshold=locator.threshold, limit=_MAX_CANDIDATE_COUNT)
        return FeatureLookup(context, search, where)
    extent = Extent.PART if locator.contains else Extent.LABEL
    return TextLookup(context, TextQuery(listed(locator.text), extent, not locator.exact), where)


def expect_locator(context: TaskContext, locator: Locator, timeout: float) -> Box:
    lookup = build_lookup(context, locator)
    return select_match(lookup, locator, expect(context, lookup, timeout))


def select_match(lookup: Lookup, locator: Locator | None, matches: Sequence[Box]) -> Box:
    """Return the best of `matches`, which remembers `locator`, and any other matches."""
    matches = remove_overlaps(matches) if isinstance(lookup, FeatureLookup) else matches
    frame, box = lookup.context.frames.latest, copy.copy(matches[0])
    landmarks = lookup.list_landmarks(frame, matches[0]) if frame else []
    patches = [copy_patch(frame.pixels, landmark) for landmark in landmarks if frame]
    box.origin = Origin(locator, matches[0], patches)
    return box.among(matches)


def remove_overlaps(matches: Sequence[Box]) -> list[Box]:
    """Return the best feature first, without the other templates that match at its position."""
    best = max(matches, key=lambda match: match.confidence)
    return [best, *(match for match in matches if not match.contains(Box(*best.center())))]


def build_where(
    context: TaskContext,
    box: Region | None,
    fractions: Fractions | None = None,
    *,
    uses_tree: bool = False,
) -> Where:
    """`box` overrides `fractions`. With `uses_tree`, anchors are elements where there are some."""
    if fractions and not all(-0.5 <= fraction <= 1.5 for fraction in fractions):
        raise ValueError(
            "x, y, to_x, to_y, width and height are fractions of the target, from 0 to 1. "
            "For pixels, pass box=[x, y, width, height]."
        )
    if isinstance(box, Relative | Cell):

        @functools.lru_cache(1)
        def resolve_once(frame: Frame, capture_count: int) -> Box:
            return _resolve_anchored_region(context, box, frame, uses_tree)

        return lambda frame: resolve_once(frame, context.frames.captures)
    if box is not None:
        return lambda frame: resolve_region(context, box, frame)
    if fractions is None or fractions == (0, 0, 1, 1):
        return everywhere
    return lambda frame: from_fractions(context, frame.client, fractions)


def resolve_region(context: TaskContext, box: Region, frame: Frame | None = None) -> Box:
    """Return the bounds of `box` in `frame`, by default the current one."""
    frame = frame or context.frames.current
    if isinstance(box, Relative | Cell):
        return _resolve_anchored_region(context, box, frame, uses_tree=False)
    if not isinstance(box, str):
        return box if isinstance(box, Box) else from_bbox(box)
    if box == "full_screen":
        return whole(frame.pixels).copy(name=box)
    if box in _NAMED_REGIONS and box not in context.features.labels:
        fractions = _NAMED_REGIONS[box]
        return from_fractions(context, frame.client, fractions, (False, False)).copy(name=box)
    return context.features.looks(box, frame.client).scaled[0].box


def _resolve_anchored_region(
    context: TaskContext, region: Relative | Cell, frame: Frame, uses_tree: bool
) -> AnchoredRegion:
    if isinstance(region, Cell):
        return build_cell_region(
            context,
            region,
            frame,
            lambda anchor, where: _find_anchor(context, anchor, frame, True, where),
        )
    anchor = _find_anchor(context, region.anchor, frame, uses_tree)
    if region.relation == "in_row" and isinstance(anchor, Element):
        key = f'the row of "{anchor.name}"'
        answer = query_tree(
            context, key, functools.partial(context.elements.get_row_bounds, anchor)
        )
        if bbox := answer.get("found"):
            return AnchoredRegion(from_bbox(bbox), None, anchor)
    return build_relative_region(frame, region.relation, anchor)


def _find_anchor(
    context: TaskContext, anchor: Anchor, frame: Frame, uses_tree: bool, where: Where = everywhere
) -> Box:
    if isinstance(anchor, Sequence) and not isinstance(anchor, str):
        anchor = from_bbox(anchor)
    if not isinstance(anchor, Box):
        return _find_one(*_search_anchor(context, anchor, frame, uses_tree, where), frame)
    require_one(anchor)
    if not (context.answers.is_live and (origin := anchor.origin) and origin.locator):
        return anchor
    if all(is_patch_at(frame.pixels, patch) for patch in origin.patches):
        return anchor
    lookup = build_lookup(context, origin.locator)
    match = _find_one(lookup, [m for m in lookup.find(frame) if m.name == origin.match.name], frame)
    return anchor.copy(match.x - origin.match.x, match.y - origin.match.y)


def _search_anchor(
    context: TaskContext, anchor: Name | Locator, frame: Frame, uses_tree: bool, where: Where
) -> tuple[Lookup, list[Box]]:
    lookup: Lookup
    if isinstance(anchor, Locator):
        return (lookup := build_lookup(context, anchor)), lookup.find(frame)
    if uses_tree:
        lookup = ElementLookup(context, _ANCHOR_ROLES, [anchor], where)
        matches = lookup.find(frame)
        # A cell, its link and its text may all have the name. The innermost is the anchor.
        matches = [
            outer
            for index, outer in enumerate(matches)
            if not any(
                outer.contains(Box(*inner.center())) and (inner.area(), i) < (outer.area(), index)
                for i, inner in enumerate(matches)
            )
        ]
        if (
            matches
            or "silent" in lookup.answer
            or (lookup.has_tree and unreadable(context, anchor))
        ):
            return lookup, matches
    lookup = TextLookup(context, TextQuery([anchor], Extent.LABEL, True), where)
    return lookup, lookup.find(frame)


def _find_one(lookup: Lookup, matches: Sequence[Box], frame: Frame) -> Box:
    if not matches:
        name = lookup.what.rpartition(f"{_ANCHOR_ROLES[-1]} ")[2]
        message = f"the region needs {name}, which is not on screen"
        miss = lookup.explain(frame, thorough=False)
        raise UnknownResult(
            message, lookup.what, Miss([message, *miss.seen], None, miss.nearest, miss.label)
        )
    require_one(matches[0].copy().among(matches))
    return matches[0]
