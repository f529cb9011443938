"""Finding the field or the checkbox that belongs to a label, in pixels alone."""

import unicodedata
from collections.abc import Iterator, Sequence
from operator import itemgetter

import cv2
import numpy as np

from ok_worker.box import Box, Image, from_bbox, whole
from ok_worker.vision.images import grey

_EDGE = 12  # grey levels between neighbouring pixels
_MIN_ARROW_WIDTH = 10
_MIN_CONTROL_WIDTH = 24
_MAX_LINE_WIDTH = 300  # of a slider, or of a field that is only underlined
_MAX_PLACEHOLDER_CONTRAST = 170
_FAINT = 80  # grey levels between a text and its background
_INK = 50  # grey levels from the background


def belonging_to[B: Box](label: Box, fields: Sequence[B], others: Sequence[Box] = ()) -> B | None:
    """Return the nearest field after the label in reading order, or else the one just under it.

    `others` are the other labels: a field that comes after one of those belongs to that one.
    """
    y = label.center()[1]
    texts = [label, *(t for t in others if t.y <= y <= t.bottom and t.intersection(label) is None)]
    row_fields = [field for field in fields if field.y - 4 <= y <= field.bottom + 4]
    texts = [
        t for t in texts if t is label or not any(f.contains(t.scale(0.5)) for f in row_fields)
    ]
    row: list[Box] = [*texts, *row_fields]
    row.sort(key=lambda box: box.x)
    ends = [any(box is field for field in row_fields) for box in (row[0], row[-1])]
    characters = "".join(text.name or "" for text in texts)
    is_right_to_left = any(unicodedata.bidirectional(c) in ("R", "AL") for c in characters)
    if is_right_to_left and ends != [False, True]:
        mirrored = [_mirror_box(field) for field in fields]
        match = _find_field_after(_mirror_box(label), mirrored, list(map(_mirror_box, others)))
        return next((f for f, m in zip(fields, mirrored, strict=True) if m is match), None)
    field = _find_field_after(label, fields, others)
    if field in row_fields and ends == [True, False]:  # labels may follow their fields
        nearest = min(row_fields, key=label.closest_distance)
        return field if nearest.x > label.x else None
    return field


def _mirror_box(box: Box) -> Box:
    return Box(-box.right, box.y, box.width, box.height)


def _find_field_after[B: Box](label: Box, fields: Sequence[B], others: Sequence[Box]) -> B | None:
    middle = label.center()[1]
    overlap = max(label.height // 3, 6)  # OCR's box may include the field's border
    beside = [
        f for f in fields if f.x >= label.right - overlap and f.y - 4 <= middle <= f.bottom + 4
    ]
    if field := min(beside, key=lambda each: each.x, default=None):
        gap = Box(label.right, middle - 2, max(field.x - label.right, 1), 4)
        if not any(
            other.x >= label.right - 2 and other.right <= field.x + 6 and other.intersection(gap)
            for other in others
        ):
            return field
    under = [
        field
        for field in fields
        if -6 <= field.y - label.bottom <= 1.2 * label.height
        and abs(field.x - label.x) <= label.height
    ]
    return min(under, key=lambda each: each.y, default=None)


def fields_in(pixels: Image, text_height: int) -> list[Box]:
    """The insides of the outlined boxes that a line of text would fit in."""
    boxes = [
        box
        for box in _flat_areas(grey(pixels))
        if 0.5 * text_height <= box.height <= 12 * text_height and box.width >= 1.5 * text_height
    ]
    return [box for box in boxes if not any(box is not b and box.contains(b) for b in boxes)]


def find_enclosing_field(pixels: Image, label: Box) -> Box | None:
    """Return the field that shows `label` as its placeholder, or in a gap in its upper border."""
    beside = Box(label.right + 4, label.y, 3 * label.height, label.height)
    if not whole(pixels).contains(beside):
        return None
    borders = np.flatnonzero(_find_horizontal_edges(beside.crop_frame(pixels)).all(axis=1))
    top = label.y
    if len(borders):
        pixels, top = pixels.copy(), label.y + int(borders[0])
        label.copy(-8, 0, 12).crop_frame(pixels)[:] = beside.crop_frame(pixels)[:, :1]
    point = Box(label.center()[0], label.bottom - 1 if len(borders) else label.center()[1])
    for field in fields_in(pixels, label.height):
        is_aligned = label.x - field.x < label.height + 4 < field.right - label.right
        if field.contains(point) and is_aligned and abs(field.y - top) < 1.5 * label.height:
            is_faint = np.ptp(grey(label.crop_frame(pixels))) < _MAX_PLACEHOLDER_CONTRAST
            if not len(borders) and (not is_faint or find_arrow_button(pixels, field)):
                return None  # it is a framed label, or a cell of a grid
            overlap = max(label.bottom - field.y, 0) if len(borders) else 0
            return field.copy(0, overlap, 0, -overlap)
    return None


def is_blank(pixels: Image, field: Box) -> bool:
    """Whether a field has nothing in it but, perhaps, a caret at its start."""
    inside = grey(field.copy(2, 3, -4, -6).crop_frame(pixels)).astype(np.int16)
    inked = (np.abs(inside - np.median(inside)) > _INK).any(axis=0)
    return bool(inked.sum() <= 2)


def has_content_changed(before: Image, after: Image, field: Box) -> bool:
    """Return whether the inside of `field` differs by more than a caret."""
    old, new = (field.copy(3, 4, -6, -8).crop_frame(pixels) for pixels in (before, after))
    if old.shape != new.shape or not old.size:
        return True
    return bool((cv2.absdiff(old, new) > _EDGE).any(axis=(0, 2)).sum() > 2)


def find_arrow_button(pixels: Image, field: Box) -> Box | None:
    """Return the button that shares a drop-down's outline, if its arrow has one of its own."""
    button = Box(field.right + 2, field.y, _MIN_ARROW_WIDTH, field.height)
    if not whole(pixels).contains(button):
        return None
    edges = _find_horizontal_edges(button.copy(0, -5, 0, 10).crop_frame(pixels)).all(axis=1)
    return button if edges[:8].any() and edges[-8:].any() else None


def find_safe_column(pixels: Image, region: Box) -> int:
    """Return the x nearest to the centre of `region` at which no control lies, or else its edge.

    The wheel changes the value of a drop-down, a number field or a slider under the pointer.
    """
    image = region.crop_frame(pixels)
    lines = _find_horizontal_edges(image)
    for operation, width in ((cv2.MORPH_OPEN, _MIN_CONTROL_WIDTH), (cv2.MORPH_CLOSE, 7)):
        lines = cv2.morphologyEx(lines, operation, np.ones((1, width), np.uint8))
    # A long line separates rows, and boxes that share their borders are a table's cells.
    max_width = min(_MAX_LINE_WIDTH, image.shape[1] - _MIN_CONTROL_WIDTH)
    outlines = map(from_bbox, cv2.connectedComponentsWithStats(lines)[2][1:, :4].tolist())
    boxes = [box for box in _flat_areas(grey(image)) if 12 <= box.height <= 60]
    edges = {(box.x, y) for box in boxes for y in (box.y, box.bottom)}
    controls = [line for line in outlines if line.width < max_width] + [
        box
        for box in boxes
        if not any({(box.x, box.y - gap), (box.x, box.bottom + gap)} & edges for gap in (1, 2, 3))
    ]
    is_blocked = np.zeros(image.shape[1], bool)
    for control in controls:
        if control.width < len(is_blocked) - _MIN_CONTROL_WIDTH:
            is_blocked[max(control.x - 4, 0) : control.right + _MIN_ARROW_WIDTH + 10] = True
    is_blocked[:3] = is_blocked[-_MIN_CONTROL_WIDTH:] = True
    free = np.flatnonzero(~is_blocked)
    return region.x + (int(free[np.abs(free - region.width // 2).argmin()]) if len(free) else 3)


def _find_horizontal_edges(pixels: Image) -> Image:
    return (np.abs(np.diff(grey(pixels).astype(np.int16), axis=0)) > _EDGE).astype(np.uint8)


def checkbox_beside[B: Box](label: Box, boxes: Sequence[B]) -> B | None:
    """The one on the label's row that is clearly the nearest, on either side. Never a guess."""
    middle = label.center()[1]
    row = [box for box in boxes if box.y - 4 <= middle <= box.bottom + 4]
    before = [
        (label.x - b.right, b)
        for b in row
        if label.x - 2 * label.height < b.center()[0] < label.center()[0]
    ]
    after = [(b.x - label.right, b) for b in row if b.center()[0] > label.right]
    sides = sorted(
        (min(side, key=itemgetter(0)) for side in (before, after) if side), key=itemgetter(0)
    )
    is_clear = len(sides) == 1 or (sides and sides[1][0] > 2 * max(sides[0][0], 0) + 6)
    return sides[0][1] if is_clear else None


def is_anothers(box: Box, label: Box, texts: Sequence[Box]) -> bool:
    """Whether a square is in some other text on its row, or nearer to one than to the label."""
    gap = box.closest_distance(label)
    return any(
        text.y <= box.center()[1] <= text.bottom and box.closest_distance(text) < gap
        for text in texts
        if len(text.name or "") > 1  # a tick may be read as a character
    )


def is_greyed(pixels: Image, text: Box) -> bool:
    return bool(np.ptp(grey(text.scale(0.7, 0.4).crop_frame(pixels))) < _FAINT)


def checkboxes_near(pixels: Image, label: Box) -> list[Box]:
    """The squares and circles just before a label, and after it."""
    found: list[Box] = []
    reach = 2 * label.height
    before = Box(label.x - reach, label.y - label.height / 2, reach + label.height, reach)
    after = Box(label.right, before.y, 12 * reach, reach)
    for region in (before, after):
        if not (seen := region.intersection(whole(pixels))):
            continue
        outlines = _find_square_outlines(pixels, seen, max(10, 0.4 * label.height))
        squares = [
            box
            for box, _ in outlines
            if abs(box.center()[1] - label.center()[1]) <= 0.3 * label.height
        ]
        sharp = [box for box, has_corners in outlines if has_corners]
        clear = [s for s in squares if s.center()[0] < label.x + 2 or s.x >= label.right]
        # OCR may take a box into its label. A letter has no such gap after it, and no Latin one
        # has four corners.
        is_latin = (label.name or "")[:1].isascii()
        squares = clear or [
            s
            for s in squares
            if s.x <= label.x + 6 and ((is_latin and s in sharp) or _is_clear_after(pixels, s))
        ]
        found += _filter_outermost(squares)
    return found


def find_checkboxes_in(pixels: Image, region: Box) -> list[Box]:
    """Return the squares and circles whose centres are in `region`."""
    margin = min(region.height // 2, 16)
    area = region.copy(-margin, -margin, 2 * margin, 2 * margin).intersection(whole(pixels))
    squares = [box for box, _ in _find_square_outlines(pixels, area, 10)] if area else []
    squares = [box for box in squares if region.contains(Box(*box.center()))]
    return _filter_outermost(squares)


def _filter_outermost(squares: Sequence[Box]) -> list[Box]:
    return [s for s in squares if not any(o != s and o.contains(s) for o in squares)]


def _find_square_outlines(pixels: Image, region: Box, min_size: float) -> list[tuple[Box, bool]]:
    """Return the bounds of each square or circle, and whether it has sharp corners."""
    edges, squares = _edges(grey(region.crop_frame(pixels))), []
    for outline in cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        box = from_bbox(cv2.boundingRect(outline)).copy(region.x, region.y)
        area, hull = cv2.contourArea(outline), cv2.contourArea(cv2.convexHull(outline))
        is_convex = hull >= 0.62 * box.area() and area >= 0.85 * hull  # unlike touching letters
        if box.height >= min_size and abs(box.width - box.height) <= 2 and is_convex:
            squares.append((box, area >= 0.93 * (box.width - 1) * (box.height - 1)))
    return squares


def is_ticked(pixels: Image, box: Box) -> bool | None:
    """None if it cannot be told, as for a dash or a grey fill."""
    inside = box.scale(0.5).crop_frame(pixels).astype(np.int16)
    shade = inside.mean(axis=2)
    marked = np.abs(shade - np.median(shade)) > _INK
    if marked.any():
        is_dash = marked.any(axis=1).sum() <= 0.45 * len(marked) and marked.all(axis=1).any()
        return None if is_dash else True
    around = np.median(grey(box.scale(1.8).crop_frame(pixels))[0])
    colour = np.median(inside, axis=(0, 1))
    if np.ptp(colour) > 40:  # filled with the theme's colour
        return True
    return False if colour.min() > 235 or abs(colour.mean() - around) < 35 else None


def _is_clear_after(pixels: Image, box: Box) -> bool:
    gap = Box(box.right + 1, box.y, 3, box.height).crop_frame(pixels)
    return bool(gap.size and np.ptp(grey(gap)) < _EDGE)


def _edges(image: Image) -> Image:
    steps = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    return (steps > _EDGE).astype(np.uint8)


def _flat_areas(image: Image) -> Iterator[Box]:
    stats = cv2.connectedComponentsWithStats(1 - _edges(image), connectivity=4)[2][1:]
    for x, y, width, height, area in stats[stats[:, 4] > 100].tolist():
        if area >= 0.5 * width * height and (x or y):
            yield Box(x, y, width, height)
