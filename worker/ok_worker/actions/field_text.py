"""The text of a field that has no element, by the clipboard and by OCR."""

import re
from difflib import SequenceMatcher

from ok_worker.actions.clipboard import copy
from ok_worker.actions.verb import Verb
from ok_worker.box import Box, Image, Patch
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.locators.geometry import everywhere
from ok_worker.locators.lookups import TextLookup, TextQuery, unreadable
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady
from ok_worker.vision import controls
from ok_worker.vision.displacement import copy_patch, is_patch_at
from ok_worker.vision.frame import Frame
from ok_worker.vision.ocr.phrases import fold_lookalikes

_COPY_TIMEOUT_S = 1.0  # after which OCR reads the field
_SELECTION_TIMEOUT_S = 0.3  # after which the text is selected again
STRAY_KEYS = "The keys may have acted on another control"


def select_all(verb: Verb, field: Box) -> None:
    # In Tk, which has no elements, Ctrl+A goes to the start of the line.
    verb.press(*["ctrl+a"] if isinstance(field, Element) else ["ctrl+home", "ctrl+shift+end"])


def read_own_text(verb: Verb, target: Target, what: str) -> str | None:
    """If the field has lost the focus, selecting all copies the lines of the whole page."""
    context, text = verb.context, read_displayed_text(verb, target, what)
    if len(lines := (text or "").strip().splitlines()) > 1 and not unreadable(context, lines[-1]):
        shown = read_lines(context, field := target.resolve())
        if not any(line.name and is_similar(line.name, lines[-1]) for line in shown):
            raise NotReady("the text that was copied is not what it shows", field)
    return text


def read_displayed_text(verb: Verb, target: Target, what: str) -> str | None:
    """Read a field through the clipboard, or else, as in a game, by OCR."""
    frames, field = verb.context.frames, target.resolve()
    initial = frames.take().pixels
    select_all(verb, field)
    text = copy(verb, _COPY_TIMEOUT_S / (4 if controls.is_blank(initial, field) else 1))
    if text is None:
        frames.expire()
        field = target.resolve()
        has_placeholder = (
            not isinstance(field, Element)
            and bool(field.name and target.patches)
            and field.contains(target.patches[0].bounds.scale(0.5))
            and is_patch_at(frames.current.pixels, target.patches[0])
        )
        is_empty = has_placeholder or controls.is_blank(frames.current.pixels, field)
        return "" if is_empty else read_by_ocr(verb, target, what)

    # A caret as high as the field divides it, and the part after the text may have been found.
    left = min([field.x, *(patch.bounds.x for patch in target.patches[:1])])
    line = field.copy(left - field.x, 0, field.x - left)

    def wait_for_repaint(before: Image, timeout: float) -> bool:
        def is_repainted(frame: Frame) -> bool:
            return controls.has_content_changed(before, frame.pixels, line)

        frames.settle(0, timeout, is_repainted)
        return is_repainted(frames.current)

    # The text was copied from whatever has the focus. Only a selection shows that it is this field.
    has_selection = wait_for_repaint(initial, _SELECTION_TIMEOUT_S)
    selected = frames.current.pixels
    verb.press("ctrl+end")  # or the next key would replace the selection
    if not (wait_for_repaint(selected, 0.1) or has_selection or not text):
        raise NotReady(f"it does not show the selection. {STRAY_KEYS}", field)
    return text


def read_by_ocr(verb: Verb, target: Target, what: str) -> str | None:
    context, frame = verb.context, verb.context.frames.current
    field = target.resolve()
    lines = TextLookup(context, TextQuery(), lambda _: field).find(frame)
    context.frames.expire()
    if target.resolve().bbox != field.bbox:
        raise NotReady("it is still moving", field)
    context.note(f"{what[0].upper()}{what[1:]} cannot be copied, so OCR read it.")
    return " ".join(line.name or "" for line in lines) or None


def read_lines(context: TaskContext, field: Box) -> list[Box]:
    lookup = TextLookup(context, TextQuery(threshold=0.3), lambda _: field)
    return lookup.find(context.frames.current)


def shows_text(context: TaskContext, field: Box, accepted: list[str]) -> bool:
    """Return whether OCR reads one of `accepted` in `field`, or the part of it that fits."""
    frame, lines = context.frames.current, read_lines(context, field)
    shown = fold_lookalikes("".join(line.name or "" for line in lines))
    is_full = any(line.width > 0.7 * field.width for line in lines) or len(lines) > 1
    if not shown:  # as for a password's bullets
        is_blank = controls.is_blank(frame.pixels, field)
        return is_blank == (not accepted[0].strip())
    texts = list(map(fold_lookalikes, accepted))
    return shown in texts or (is_full and any(shown[1:-1] in text for text in texts))


def is_similar(shown: str, text: str) -> bool:
    """Return whether `shown` is empty, or could be `text` after completion or formatting."""
    shown, text = (re.sub(r"\W", "", value.casefold()) for value in (shown, text))
    return (
        shown in text
        or text in shown
        or SequenceMatcher(None, shown[:200], text[:200]).ratio() > 0.6
    )


def copy_neighbour(context: TaskContext, target: Target) -> Patch | None:
    """Return the text nearest to a field whose own label moves or disappears with the focus."""
    field, frame = target.match, context.frames.current
    if isinstance(field, Element) or not target.patches:
        return None
    if not (bounds := field.copy(0, -6, 0, 12)).intersection(target.patches[0].bounds):
        return None
    texts = TextLookup(context, TextQuery(), everywhere).find(frame)
    texts = [text for text in texts if not bounds.intersection(text)]
    return copy_patch(frame.pixels, min(texts, key=field.closest_distance)) if texts else None
