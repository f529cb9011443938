"""Hit tests in a web page, where any element may be drawn over any other."""

import time
from collections import deque

from ok_worker.box import Box
from ok_worker.elements.atspi_tree import ROLE_NUMBERS, WEB_PAGE, Tree, exists
from ok_worker.elements.bus import Call, Ref, method
from ok_worker.elements.source import (
    BOUNDS_UPDATE_DELAY_S,
    FIELDS,
    OPERABLE,
    TOGGLES,
    NoAnswer,
    Node,
)

_OUTSIDE = (-30_000, -30_000)  # a hit test here gives the page itself
_POLL_INTERVAL_S = 0.0005
_FRAME_INTERVAL_S = 0.035
_MAX_WIDGET_HEIGHT = 64
_OPERABLE_NUMBERS = {number for role in OPERABLE for number in ROLE_NUMBERS[role]}


def build_update_request(page: Ref) -> Call:
    return method(page, "Component.GetAccessibleAtPoint", "iiu", *_OUTSIDE, 0)


class PageHitTester:
    """Owns the set of Chromium applications that are known to acknowledge a hit test.

    Chromium answers a hit test from its previous result, if that element's bounds contain the
    point, and asks its renderer afterwards. The renderer then also publishes the bounds that it had
    batched. So a change from one result to another shows that the renderer has caught up.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree, self._acknowledging = tree, set[str]()
        self._childless_refs: deque[Ref] = deque(maxlen=100)  # whose centres gave only the page
        self._latest_hit: tuple[float, tuple[int, int], Ref] = 0, _OUTSIDE, ("", "")

    def find_page(self, ancestors: list[Ref]) -> Ref | None:
        """Return the outermost page among `ancestors`."""
        roles = self._tree.get_roles(ancestors)
        return next((ref for ref in reversed(ancestors) if roles[ref] == WEB_PAGE), None)

    def flush_updates(self, page: Ref, ref: Ref, bounds: Box) -> float:
        """Wait for the renderer, and return the seconds by which the tree may still lag."""
        if not self._tree.get_toolkit(page).startswith("chrom"):
            self._hit_test(page, bounds.center())
            return _FRAME_INTERVAL_S  # Firefox publishes with each frame
        if not (point := self._find_answered_point(page, ref, bounds)):
            return BOUNDS_UPDATE_DELAY_S  # nothing is at the point, or the renderer is busy
        if not self._wait_until_cleared(page, point):
            if page[0] in self._acknowledging:
                raise NoAnswer
            return BOUNDS_UPDATE_DELAY_S
        self._acknowledging.add(page[0])
        return _FRAME_INTERVAL_S if self._wait_for_hit(page, point) else BOUNDS_UPDATE_DELAY_S

    def find_cover(self, page: Ref, ancestors: list[Ref], node: Node) -> str | None:
        """Describe what a click on the centre of `node` would reach, unless that is `ancestors[0]`."""
        tree, ref, bounds = self._tree, ancestors[0], node.bounds
        when, point, hit = self._latest_hit
        if point != bounds.center() or time.monotonic() - when > _FRAME_INTERVAL_S:
            self.flush_updates(page, ref, bounds)
            _, point, hit = self._latest_hit
        if point != bounds.center() and hit != page:  # its own text, or a cover, is at the centre
            self._wait_until_cleared(page, point)
            if not self._wait_for_hit(page, bounds.center()):
                return None
            hit = self._latest_hit[2]
        if not exists(hit):
            return None
        hit_ancestors = tree.list_ancestors(hit)
        if ref in hit_ancestors:
            return describe_inner_control(tree, node, hit_ancestors[: hit_ancestors.index(ref)])
        if set(tree.list_labels([ref])[0]) & set(hit_ancestors):
            return None
        common = next((ancestor for ancestor in hit_ancestors if ancestor in ancestors), page)
        foreign = hit_ancestors[: hit_ancestors.index(common)] if common in hit_ancestors else []
        controls = _filter_operable(tree, foreign)
        common_bounds = tree.get_bounds([common])[0]
        max_height = max(3 * bounds.height, _MAX_WIDGET_HEIGHT)
        # A styled control may leave clicks to its container, or to a sibling that draws it.
        if common != page and common_bounds and common_bounds.height <= max_height:
            is_container_hit = hit == common and node.role not in ("button", "link")
            if is_container_hit or (node.role in (*FIELDS, *TOGGLES) and not controls):
                return None
        if hit == common != page:
            return "its centre takes no clicks: it is masked or inert, or wraps onto another line"
        name = next(iter(tree.get_names(controls[:1] or foreign[:1]).values()), "")
        return f'"{name[:80]}" covers it' if name else "another part of the page covers it"

    def _find_answered_point(self, page: Ref, ref: Ref, bounds: Box) -> tuple[int, int] | None:
        """Return a point at which a hit test gives more than the page.

        The text of a tab or a toggle button is not in the tree, and gives the page, as does a
        hidden backdrop. Only the backdrop also does so around that text.
        """
        x, y = bounds.center()
        if ref not in self._childless_refs:
            if self._wait_for_hit(page, (x, y)):
                return x, y
            text = self._tree.bus.one(method(ref, "Text.GetText", "ii", 0, -1))
            if not text or self._tree.list_children([ref]):
                return None
            self._childless_refs.append(ref)
        points = (bounds.x + 2, y), (bounds.x - 3, y), (x, bounds.bottom + 3)
        return next((point for point in points if self._wait_for_hit(page, point)), None)

    def _wait_until_cleared(self, page: Ref, point: tuple[int, int]) -> bool:
        """Return once the renderer has answered a request, which replaces the result at `point`."""
        deadline, delay = time.monotonic() + self._tree.bus.timeout, _POLL_INTERVAL_S
        while time.monotonic() < deadline:
            self._tree.bus.send([build_update_request(page)])
            time.sleep(delay := min(2 * delay, 0.05))
            if self._hit_test(page, point) == page:
                return True
        return False

    def _wait_for_hit(self, page: Ref, point: tuple[int, int]) -> bool:
        deadline = time.monotonic() + 3 * _FRAME_INTERVAL_S
        while self._hit_test(page, point) == page:
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_INTERVAL_S)
        return True

    def _hit_test(self, page: Ref, point: tuple[int, int]) -> Ref:
        hit: Ref = self._tree.bus.one(
            method(page, "Component.GetAccessibleAtPoint", "iiu", *point, 0)
        )
        self._latest_hit = time.monotonic(), point, hit
        return hit


def describe_inner_control(tree: Tree, node: Node, descendants: list[Ref]) -> str | None:
    """Describe the one of `descendants`, which are at the centre of `node`, that would take a click."""
    if node.role not in OPERABLE or node.role in FIELDS or not descendants:
        return None
    controls = _filter_operable(tree, descendants)
    for name, bounds in zip(
        tree.get_names(controls).values(), tree.get_bounds(controls), strict=True
    ):
        if name not in ("", node.name) and bounds and bounds.area() < node.bounds.area() / 2:
            return f'"{name[:80]}" is at its centre. Click its text, which expect_text finds'
    return None


def _filter_operable(tree: Tree, refs: list[Ref]) -> list[Ref]:
    return [ref for ref, number in tree.get_roles(refs).items() if number in _OPERABLE_NUMBERS]
