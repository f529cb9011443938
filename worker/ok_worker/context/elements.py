"""The target's elements, as the frame shows them."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from ok_worker.box import Box, from_bbox
from ok_worker.context.frames import FrameCache
from ok_worker.devices.device import Device
from ok_worker.elements.element import (
    Described,
    Element,
    describe_in_frame,
    describe_state,
    move_to_screen,
)
from ok_worker.elements.source import (
    BOUNDS_UPDATE_DELAY_S,
    ElementQuery,
    ElementSource,
    NoAnswer,
    Node,
    NoTree,
)
from ok_worker.vision.frame import Frame

_HISTORY_INTERVAL_S = 0.03


def open_source() -> ElementSource:
    if sys.platform == "win32":
        from ok_worker.elements.xa11y_source import Xa11y

        return Xa11y()
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        from ok_worker.elements.atspi import AtSpi

        return AtSpi()


class TargetElements:
    """Owns the connection to the tree, and keeps to the elements of the target's own windows."""

    def __init__(
        self,
        device: Callable[[], Device],
        frames: FrameCache,
        is_enabled: Callable[[], bool] = lambda: True,
    ) -> None:
        self.expected_by = 0.0  # until when an application that was just launched may lack its tree
        self._device, self._frames, self._is_enabled = device, frames, is_enabled
        self._source: ElementSource | None = None
        self._latest_nodes: dict[str, list[tuple[Node, Described | None]]] = {}
        self._history: deque[tuple[float, Frame]] = deque()  # the frame that preceded each query

    def find_elements(self, query: ElementQuery) -> list[Described]:
        """Return the matches that are in the frame. `query.pid` is replaced by the target's."""
        return [described for _, described in self._find_nodes(query) if described]

    def refresh_element(self, element: Element, timeout: float) -> Described | None:
        """Return the current state of `element`. One that is out of view has no "level"."""
        for node, described in self._find_nodes(_build_query(element, timeout)):
            return described or describe_state(node)
        return None

    def flush_updates(self, element: Element, timeout: float) -> float:
        """See `ElementSource.flush_updates`."""
        return self._call_source(element, timeout, lambda s: s.flush_updates) or 0

    def get_frame_before(self, seconds: float) -> Frame | None:
        """Return the frame that preceded the latest query which is at least `seconds` old."""
        limit = time.monotonic() - seconds
        return next((frame for when, frame in reversed(self._history) if when <= limit), None)

    def find_obstacle(self, element: Element, timeout: float) -> str | None:
        return self._call_source(element, timeout, lambda s: s.find_obstacle)

    def has_exact_hit_test(self, element: Element) -> bool:
        return bool(self._source and self._source.has_exact_hit_test(element.ref))

    def list_options(self, element: Element, timeout: float) -> list[str]:
        return self._call_source(element, timeout, lambda s: s.list_options) or []

    def read_rows(self, table: Element, timeout: float) -> list[list[str]] | None:
        return self._call_source(table, timeout, lambda s: s.read_rows)

    def get_row_bounds(self, element: Element, timeout: float) -> list[int] | None:
        def convert_bounds(source: ElementSource, node: Node, timeout: float) -> Box | None:
            row, scale = source.get_row_bounds(node, timeout), element.height / node.bounds.height
            if not row:
                return None
            row, scale = row.copy(-node.bounds.x, -node.bounds.y), max(round(scale), 1)
            return from_bbox(scale * value for value in row.bbox).copy(element.x, element.y)

        row = self._call_source(element, timeout, lambda s: partial(convert_bounds, s))
        return row.bbox if row else None

    def close(self) -> None:
        source, self._source, self._latest_nodes = self._source, None, {}
        if source:
            source.close()

    def _call_source[T](
        self,
        element: Element,
        timeout: float,
        get_method: Callable[[ElementSource], Callable[[Node, float], T]],
    ) -> T | None:
        nodes = self._latest_nodes.get(element.ref) or self._find_nodes(
            _build_query(element, timeout)
        )
        for node, described in nodes:
            with self._connect() as source:
                return get_method(source)(node, timeout) if described else None
        return None

    def _find_nodes(self, query: ElementQuery) -> list[tuple[Node, Described | None]]:
        if not self._is_enabled():
            raise NoTree('the target\'s config has "elements": False')
        self._add_to_history(self._frames.current)  # a capture also raises a hidden target
        if not (anchor := self._device().anchor()):
            raise NoTree("this kind of target has only pixels")
        with self._connect() as source:
            nodes = self._wait_for_tree(partial(source.find_nodes, replace(query, pid=anchor.pid)))
        # Read again, so that a menu which has just opened is known along with its items.
        anchor, matches = self._device().anchor() or anchor, []
        is_relative = any(node.is_window_relative for node in nodes)
        areas = self._device().list_client_areas() if is_relative else []
        for node in nodes:
            located = move_to_screen(node, areas) if node.is_window_relative else node
            described = (
                describe_in_frame(located, anchor.layers, anchor.origin) if located else None
            )
            if not located and node.window.name not in anchor.other_titles:
                raise NoAnswer  # its window is being mapped or resized
            node.in_popup |= bool(located and located.in_popup)
            # Another window of the same program may lie exactly behind the target.
            if (described and described["level"]) or node.window.name not in anchor.other_titles:
                matches.append((node, described))
        self._latest_nodes = {node.ref: [(node, described)] for node, described in matches}
        return matches

    def _add_to_history(self, frame: Frame) -> None:
        history, now = self._history, time.monotonic()
        if not history or now - history[-1][0] >= _HISTORY_INTERVAL_S:
            history.append((now, frame))
        while len(history) > 1 and history[1][0] < now - BOUNDS_UPDATE_DELAY_S:
            history.popleft()

    def _wait_for_tree(self, find_nodes: Callable[[], list[Node]]) -> list[Node]:
        while time.monotonic() < self.expected_by:
            with suppress(NoTree):
                return find_nodes()
            time.sleep(0.05)
        return find_nodes()

    @contextmanager
    def _connect(self) -> Iterator[ElementSource]:
        self._source = self._source or open_source()
        try:
            yield self._source
        except OSError:
            self.close()
            raise NoTree("the accessibility bus has gone. Run again") from None


def _build_query(element: Element, timeout: float) -> ElementQuery:
    return ElementQuery([element.role], ref=element.ref, timeout=timeout)
