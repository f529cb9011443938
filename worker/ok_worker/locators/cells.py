"""Finding one cell of a table by its row and its column."""

import itertools
import math
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

from ok_protocol.locator import Cell
from ok_worker.box import Box, from_bbox, listed, whole
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import Miss, UnknownResult
from ok_worker.locators.element_lookups import ElementLookup, query_tree
from ok_worker.locators.geometry import AnchoredRegion, Where, everywhere
from ok_worker.locators.lookups import Lookup, TextLookup, TextQuery, quoted, require_one
from ok_worker.vision.frame import Frame

_MAX_ROW_STEP_RATIO = 1.7


def build_cell_region(
    context: TaskContext, cell: Cell, frame: Frame, find_anchor: Callable[[Any, Where], Box]
) -> AnchoredRegion:
    """Return where the row of `cell.row` crosses the column under `cell.column`."""
    table = _find_table(context, cell, frame) if cell.table else None
    key = find_anchor(cell.row, lambda _: table)
    row = None
    if isinstance(key, Element):
        query = partial(context.elements.get_row_bounds, key)
        row = query_tree(context, f'the row of "{key.name}"', query).get("found")
        table = table or _find_enclosing_table(context, key, frame)
    bounds = from_bbox(row) if row else Box(0, key.y, whole(frame.pixels).width, key.height)
    top = table.y if table else 0
    over_row = Box(bounds.x, top, bounds.width, max(bounds.y - top, 1))
    headers = ElementLookup(context, ["columnheader"], [cell.column], lambda _: over_row).find(
        frame
    )
    if headers:  # of tables that are stacked, the row's own header is the lowest
        headers = [header for header in headers if header.bottom > max(h.y for h in headers)]
        require_one(headers[0].copy().among(headers))
        header = headers[0]
    else:
        header = find_anchor(cell.column, lambda _: over_row)
    return AnchoredRegion(Box(header.x, bounds.y, header.width, bounds.height), None, key, header)


def _find_enclosing_table(context: TaskContext, key: Box, frame: Frame) -> Box | None:
    """Return the table of `key`, unless it has no headers: they may be a table of their own."""
    elements = ElementLookup(context, ["table", "columnheader"]).find_matches(frame)
    tables = [e for e in elements if e.role == "table" and e.contains(Box(*key.center()))]
    table = min(tables, key=Box.area, default=None)
    headers = [e for e in elements if e.role == "columnheader"]
    return table if table and any(table.contains(Box(*h.center())) for h in headers) else None


def _find_table(context: TaskContext, cell: Cell, frame: Frame) -> Box:
    lookup = ElementLookup(context, ["table"], listed(cell.table))
    if not (tables := lookup.find(frame)):
        message = f"{lookup.what} is not on screen"
        raise UnknownResult(message, lookup.what, lookup.explain(frame, thorough=False))
    require_one(tables[0].copy().among(tables))
    return tables[0]


class CellLookup(Lookup):
    """Finds the cell as an `Element`, or else as a box named by the text that OCR reads there."""

    def __init__(self, context: TaskContext, cell: Cell, where: Where) -> None:
        row = "a box" if isinstance(cell.row, Box) else repr(cell.row)
        super().__init__(context, f"the cell in row {row} and column {cell.column!r}", where)
        self.on_screen = False
        self._cells = ElementLookup(context, ["cell"])

    def find(self, frame: Frame) -> list[Box]:
        region = self._where(frame)
        assert isinstance(region, AnchoredRegion)
        if isinstance(region.anchors[0], Element):
            cells = [
                c for c in self._cells.find_matches(frame) if c.contains(Box(*region.center()))
            ]
            if cells or "silent" in self._cells.answer:
                return [*sorted(cells, key=Box.area)[:1]]
        header = region.anchors[1]
        lines = TextLookup(self.context, TextQuery(), everywhere).find(frame)
        others = [h for h in lines if _is_level(h, header) and not h.intersection(header)]
        row = [line for line in lines if _is_level(line, region)]
        if _has_gap(lines, region.anchors[0], header):
            cause = f"cannot tell whether {quoted(header)} is that row's header: a gap lies between"
            raise UnknownResult(cause, self.what, Miss([cause], region, [header]))
        if (texts := select_column(header, others, row)) is None:
            cause = "cannot tell which column a text of that row is in, since it is under no header"
            raise UnknownResult(cause, self.what, Miss([cause], region, row))
        return texts or [Box(region.x, region.y, region.width, region.height, name="")]

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        return Miss([f"cannot tell: {self._cells.answer.get('problem')}"], self._where(frame))


def select_column(header: Box, other_headers: list[Box], row: list[Box]) -> list[Box] | None:
    """Return the texts of `row` that are in the column of `header`, or None if that is unknown."""
    headers, row = (
        sorted(boxes, key=lambda box: box.x) for boxes in ([header, *other_headers], row)
    )
    index = next(i for i, other in enumerate(headers) if other is header)
    above = [[i for i, h in enumerate(headers) if _overlaps_horizontally(text, h)] for text in row]
    # A text that is aligned differently from its header is under none, and only its order tells.
    if len(row) == len(headers) and all(indexes in ([], [i]) for i, indexes in enumerate(above)):
        return [row[index]]
    left = headers[index - 1].right if index else header.x - 2 * header.width
    right = headers[index + 1].x if headers[index + 1 :] else math.inf
    for text, indexes in zip(row, above, strict=True):
        if (not indexes and left <= text.x and text.right <= right) or (
            index in indexes and indexes[1:]
        ):
            return None
    return [text for text, indexes in zip(row, above, strict=True) if index in indexes]


def _has_gap(lines: list[Box], key: Box, header: Box) -> bool:
    """Return whether the rows from `header` to `key` are spaced like those of two tables."""
    top, bottom = header.center()[1], key.center()[1]
    centres = sorted(
        {top, bottom, *(y for line in lines if top < (y := line.center()[1]) < bottom)}
    )
    steps = [step for a, b in itertools.pairwise(centres) if (step := b - a) > key.height / 2]
    return len(steps) > 2 and max(steps[1:]) > _MAX_ROW_STEP_RATIO * statistics.median_low(steps)


def _is_level(box: Box, row: Box) -> bool:
    return row.y <= box.center()[1] < row.bottom


def _overlaps_horizontally(first: Box, second: Box) -> bool:
    return max(first.x, second.x) < min(first.right, second.right)
