"""Whether content has moved between two frames, whatever hover and focus do to its colours."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from ok_worker.box import Box, Image, Patch, from_bbox, get_bounding_box, whole
from ok_worker.vision.images import changed_rows, grey, identical

_MIN_CONTRAST = 40  # grey levels; a patch with less has no content
_MAX_SHAPE_DIFFERENCE = 0.45
_PRESS_OFFSET = 2  # pixels by which a pressed button may shift its label
_MAX_NUDGE = 8  # pixels by which a pressed control may move and stay under the pointer
_MIN_CARET_HEIGHT = 10
_MIN_CORRELATION = 0.8
_MAX_DIMMED_GAIN = 0.62
_MAX_CANDIDATE_COUNT = 60
_MAX_SHIFT = 300
_STRIP_WIDTH = 48
_MIN_REPLACED_FRACTION = 0.45
_MIN_VOTE_COUNT = 6


def copy_patch(pixels: Image, bounds: Box) -> Patch:
    bounds = bounds.intersection(whole(pixels)) or Box(0, 0)
    return Patch(bounds, bounds.crop_frame(pixels).copy())


def is_blank(patch: Patch) -> bool:
    return not _extract_shape(patch.pixels).any()


def is_patch_at(
    pixels: Image, patch: Patch, dx: int = 0, dy: int = 0, *, ignores_caret: bool = False
) -> bool:
    """Return whether `pixels` shows the content of `patch`, moved by `dx` and `dy`."""
    bounds = patch.bounds.copy(dx, dy)
    if not whole(pixels).contains(bounds):
        return False
    if identical(current := bounds.crop_frame(pixels), patch.pixels):
        return True
    if ignores_caret:
        changed = cv2.absdiff(grey(current), grey(patch.pixels))[2:-2, 2:-2] > _MIN_CONTRAST
        if 0 < changed.any(axis=0).sum() <= 2 and changed.any(axis=1).sum() >= _MIN_CARET_HEIGHT:
            return True
    expected = _extract_shape(patch.pixels)
    if _is_same_shape(expected, _extract_shape(current)):
        return True
    margin = _PRESS_OFFSET
    area = bounds.copy(-margin, -margin, 2 * margin, 2 * margin).intersection(whole(pixels))
    assert area
    scores = _correlate(area.crop_frame(pixels), patch.pixels)
    x, y = cv2.minMaxLoc(scores)[3]
    nearest = Box(area.x + x, area.y + y, bounds.width, bounds.height)
    return _is_same_shape(expected, _extract_shape(nearest.crop_frame(pixels)))


def is_patch_dimmed(pixels: Image, patch: Patch) -> bool:
    """Return whether a translucent layer, such as a dialog's backdrop, now lies over `patch`."""
    return 0 < measure_gain(pixels, patch) < _MAX_DIMMED_GAIN


def measure_gain(pixels: Image, patch: Patch) -> float:
    """Return the factor by which the contrast of `patch` has changed in `pixels`."""
    old, new = (
        grey(image).astype(np.float32) for image in (patch.pixels, patch.bounds.crop_frame(pixels))
    )
    if old.shape != new.shape or np.ptp(old) < _MIN_CONTRAST:
        return 1
    return float(np.mean((old - old.mean()) * (new - new.mean())) / old.var())


def find_patch_offsets(
    pixels: Image, patch: Patch, max_distance: int = 5000, *, is_vertical: bool = True
) -> list[int]:
    """Return each offset at which `pixels` shows `patch`, along its column or else its row."""
    x, y, width, height = patch.bounds.bbox
    dx, dy = (0, max_distance) if is_vertical else (max_distance, 0)
    band = patch.bounds.copy(-dx, -dy, 2 * dx, 2 * dy).intersection(whole(pixels))
    if not band or band.width < width or band.height < height or is_blank(patch):
        return []
    scores, offsets = _correlate(band.crop_frame(pixels), patch.pixels).ravel(), []
    for _ in range(_MAX_CANDIDATE_COUNT):
        if scores[index := int(scores.argmax())] < _MIN_CORRELATION:
            break
        scores[max(index - 4, 0) : index + 5] = 0
        offset = index + (band.y - y if is_vertical else band.x - x)
        if is_patch_at(pixels, patch, *((0, offset) if is_vertical else (offset, 0))):
            offsets.append(offset)
    return sorted(offsets)


def has_patch_moved(before: Image, after: Image, patch: Patch) -> bool:
    """Return whether `after` shows `patch` at a position where `before` did not."""
    tolerance = min(patch.bounds.height // 3, _MAX_NUDGE)
    return any(
        abs(offset) > tolerance
        and not is_patch_at(before, patch, *((0, offset) if is_vertical else (offset, 0)))
        for is_vertical in (True, False)
        for offset in find_patch_offsets(after, patch, _MAX_SHIFT, is_vertical=is_vertical)
    )


def measure_changed_fraction(
    before: Image, after: Image, excluded: Box | None = None, tolerance: int = 3
) -> float:
    if before.shape != after.shape:
        return 1
    step = 4
    changed = cv2.absdiff(before[::step, ::step], after[::step, ::step]).max(axis=2) > tolerance
    if excluded:
        from_bbox(value / step for value in excluded.bbox).crop_frame(changed)[:] = False
    return float(changed.mean())


def copy_row_patches(pixels: Image, control: Box, anchor: Box) -> list[Patch]:
    """Return the part from `anchor` to `control` of each row that has a copy of `control`."""
    span = get_bounding_box([anchor, control])
    left, right = (span.x, control.x) if anchor.x < control.x else (control.right, span.right)
    key = Box(left, anchor.y, max(right - left, 1), anchor.height)
    label = copy_patch(pixels, control.copy(4, 4, -min(8, control.width), -min(8, control.height)))
    offsets = {0, *find_patch_offsets(pixels, label)}
    return [copy_patch(pixels, key.copy(0, offset)) for offset in sorted(offsets)]


def were_rows_reordered(pixels: Image, rows: Sequence[Patch], acted_index: int) -> bool:
    """Return whether `rows` have changed in a way that removing the row acted on cannot explain."""
    offsets = [find_patch_offsets(pixels, row) for row in rows]
    positions = {i: rows[i].bounds.y + dys[0] for i, dys in enumerate(offsets) if len(dys) == 1}
    if not any(abs(offsets[index][0]) > _PRESS_OFFSET for index in positions):
        return False  # the rows are covered or replaced
    expected = [
        index
        for index, dys in enumerate(offsets)
        if len(dys) == 1 or not (dys or index == acted_index or is_blank(rows[index]))
    ]
    return sorted(positions, key=positions.__getitem__) != expected[: len(positions)]


def measure_scroll(before: Image, after: Image) -> int:
    """Return the pixels by which content has moved down (up is negative), or 0 if none has."""
    if before.shape != after.shape or identical(before, after):
        return 0
    votes = Counter[int]()
    for x in range(0, before.shape[1], _STRIP_WIDTH):
        old, new = (_index_rows(image[:, x : x + _STRIP_WIDTH]) for image in (before, after))
        votes.update(new[row] - old[row] for row in old.keys() & new.keys())
    del votes[0]
    return next((dy for dy, count in votes.most_common(1) if count >= _MIN_VOTE_COUNT), 0)


def has_scrolled(before: Image, after: Image) -> bool:
    """Return whether the content has moved or been replaced. A highlighted row is neither."""
    if before.shape != after.shape or measure_scroll(before, after):
        return True
    has_content = changed_rows(before[1:], before[:-1]) | changed_rows(after[1:], after[:-1])
    is_changed = cv2.absdiff(before, after)[1:].max(axis=2).astype(bool).sum(axis=1) > 2  # no caret
    return bool((is_changed & has_content).sum() > _MIN_REPLACED_FRACTION * has_content.sum())


def _index_rows(strip: Image) -> dict[bytes, int]:
    """Return the y of each row of pixels that is unique in `strip`."""
    rows = [row.tobytes() for row in np.ascontiguousarray(strip)]
    counts = Counter(rows)
    return {row: y for y, row in enumerate(rows) if counts[row] == 1}


def _correlate(image: Image, template: Image) -> Image:
    return np.abs(cv2.matchTemplate(grey(image), grey(template), cv2.TM_CCOEFF_NORMED))


def _extract_shape(pixels: Image) -> Image:
    """Return the distance of each pixel from the background, from 0 to 1, without straight lines."""
    image = grey(pixels).astype(np.float32)
    distance = np.abs(image - np.median(image))
    # Borders, focus rings and underlines come and go with the pointer.
    for axis in (0, 1):
        distance[(slice(None),) * (1 - axis) + ((distance > 12).mean(axis=axis) > 0.85,)] = 0
    contrast = distance.max()
    return distance / contrast if contrast >= _MIN_CONTRAST else distance * 0


def _is_same_shape(first: Image, second: Image) -> bool:
    return bool(np.abs(cv2.blur(first - second, (2, 2))).max() < _MAX_SHAPE_DIFFERENCE)
