"""Detecting, after a click, a change that came too late for its press to be cancelled."""

from collections.abc import Sequence

from ok_worker.box import Patch
from ok_worker.context.task_context import PendingValue, TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import ExpectationFailed, Miss, suppress_missing_target
from ok_worker.locators.targets import STABLE_INTERVAL_S, Target
from ok_worker.locators.waits import NotReady
from ok_worker.vision import displacement

POLL_INTERVAL_S = 0.004
RAW_CLICK_ADVICE = "If the click itself causes that, pass a position: click(*box.center())"
_MAX_REORDER_ANIMATION_S = 1.0


def check_release(
    context: TaskContext,
    target: Target,
    values: Sequence[PendingValue],
    rows: Sequence[Patch],
    latency: float,
) -> None:
    """Raise if the screen changed so close to the release that the change may have preceded it.

    `rows` are the rows around `target` before the press, which took `latency` seconds to be painted.
    """
    frames = context.frames
    is_button = getattr(target.match, "role", "button") in ("button", "link")
    # With one value, a late script cannot be told from a button that loads the next record.
    values = [value for value in values if is_button and values[1:] and value.kind == "text"]
    if not (values or len(rows) > 1):
        return

    def has_row_changed() -> bool:
        pixels = frames.current.pixels
        return len(rows) > 1 and not displacement.is_patch_at(pixels, target.anchor_patches[0])

    with context.hide_steps(), suppress_missing_target():
        # A change that preceded the release is painted no later than the release itself.
        deadline = context.clock.now() + 2 * max(STABLE_INTERVAL_S, latency)
        while frames.take(0) and not has_row_changed() and frames.taken_at < deadline:
            context.rest(POLL_INTERVAL_S)
        _require_unchanged_values(target, values)
        if has_row_changed():
            _require_row_order(context, target, rows)
    frames.expire()


def _require_unchanged_values(target: Target, values: Sequence[PendingValue]) -> None:
    fields = [field for value in values if (field := value.find_overwritten())]
    if len(fields) == 1:  # if several have changed, the click has loaded another record
        raise ExpectationFailed(
            f'The field "{fields[0].name}" changed as {target.what} was clicked, so the click '
            f"may have acted on another value. Check the application. {RAW_CLICK_ADVICE}.",
            "values that hold during a click",
            Miss([], None, fields, "changed"),
        )


def _require_row_order(context: TaskContext, target: Target, rows: Sequence[Patch]) -> None:
    frames, anchor, match = context.frames, target.anchor_patches[0].bounds, target.match
    frames.settle(2 * STABLE_INTERVAL_S, _MAX_REORDER_ANIMATION_S, lambda frame: True, 0)
    index = min(range(len(rows)), key=lambda i: abs(rows[i].bounds.y - anchor.y))
    is_reordered = displacement.were_rows_reordered(frames.current.pixels, rows, index)
    if is_reordered and not _has_element_followed_row(target):
        raise ExpectationFailed(
            f"The rows were reordered as {target.what} was clicked, so the click may have "
            f"acted on another row. Check the application. {RAW_CLICK_ADVICE}.",
            "rows that stay in order during a click",
            Miss([], None, [match], "clicked"),
        )


def _has_element_followed_row(target: Target) -> bool:
    """Return whether the element that was pressed has moved along with its row."""
    if not isinstance(pressed := target.match, Element):
        return False
    try:
        return getattr(target.resolve_stable(), "ref", "") == pressed.ref
    except NotReady:
        return False
