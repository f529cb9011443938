"""Whether a paste has had its effect. A request for the clipboard does not prove that."""

import contextlib
import difflib
import re

from ok_worker.actions.verb import Verb, list_new_layers
from ok_worker.box import Box, crop_image, get_bounding_box, whole
from ok_worker.elements.element import Element
from ok_worker.elements.source import ElementQuery
from ok_worker.locators.element_lookups import query_tree
from ok_worker.locators.lookups import TextLookup, TextQuery
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import changed_places
from ok_worker.vision.ocr.phrases import fold_lookalikes, keep_alphanumeric

_TREE_TIMEOUT_S = 2
_CARET_WIDTH = 3
_CONTEXT_WIDTH = 200  # pixels on each side of a change, so that whole words are read
_SAMPLE_LENGTH = 8  # characters from the text's end, or its start
_MIN_READABLE_LENGTH = 3
_MAX_LINE_LENGTH = 200
_MIN_SIMILARITY = 0.7


class PasteEvidence:
    """Owns the state before a paste: the focused field if the tree has one, and the frame."""

    def __init__(self, verb: Verb, text: str) -> None:
        self._verb, self._text, context = verb, text, verb.context
        query = ElementQuery(("textbox", "spinbutton"), timeout=_TREE_TIMEOUT_S, focused_only=True)
        answer = query_tree(
            context, "focused field", lambda _: context.elements.find_elements(query)
        )
        self._field = next((e for e in map(Element, answer.get("found", [])) if e.focused), None)
        self._frame, self._has_revealed_caret = context.frames.take(), False

    def require_effect(self, *, was_delivered: bool) -> None:
        """Raise `NotReady` unless the text is seen to have arrived.

        `was_delivered` is whether the target, or a cache that serves it, has fetched the text.
        """
        frame, field = self._verb.context.frames.take(), None
        changes = self._list_changes(frame)
        with contextlib.suppress(NotReady):  # a paste may close its field
            field = self._field and Target.from_box(self._verb.context, self._field).resolve()
        if (
            isinstance(field, Element)
            and self._field
            and (field.value, field.length) != (None, None)
        ):
            has_changed = (field.value, field.length) != (self._field.value, self._field.length)
            # An unchanged field counts only if the text has replaced a selection of the same text.
            is_replaced = was_delivered and changes and self._text == field.value
            if is_replaced or (has_changed and self._is_in_field(field)):
                return
            # An unchanged field may be the hidden input of an editor that draws its own text.
            outside = [box for box in changes if not box.intersection(field)]
            if has_changed or not self._shows_tail(self._read_changes(frame, outside)):
                raise NotReady("the focused field does not hold all of the text", field)
        elif not changes:
            raise NotReady("nothing changed on screen. Click where the text should go")
        else:
            self._require_text_on_screen(frame, changes, was_delivered)

    def _require_text_on_screen(
        self, frame: Frame, changes: list[Box], was_delivered: bool
    ) -> None:
        lines = self._read_changes(frame, changes)
        if self._shows_tail(lines):
            return
        head = fold_lookalikes(self._text.strip()[:_MAX_LINE_LENGTH].partition("\n")[0])[
            :_SAMPLE_LENGTH
        ]
        if len(head) >= _MIN_READABLE_LENGTH and _contains_similar("".join(lines), head):
            if "\t" in self._text:  # a spreadsheet shows the first cells, and has no caret
                return
            if (
                not self._has_revealed_caret
            ):  # the caret is at the text's end, so this scrolls to it
                self._has_revealed_caret = True
                self._verb.press("shift+left", "shift+right")
            raise NotReady("the screen shows the start of the text, but not its end", *changes[:3])
        if not (was_delivered and self._may_hide_text(lines, changes)):
            cause = "the screen changed, but does not show the text. Check it before pasting again"
            raise NotReady(cause, *changes[:3])

    def _is_in_field(self, field: Element) -> bool:
        if field.length is not None:
            return field.length >= len(self._text)
        # A field may change whitespace or case, and add separators. It may drop nothing else.
        expected = "".join(self._text.split()).casefold()
        characters, value = set(expected), (field.value or "").casefold()
        return expected in "".join(c for c in value if c.isalnum() or c in characters)

    def _list_changes(self, frame: Frame) -> list[Box]:
        min_width = _CARET_WIDTH + 1 if len(self._text.strip()) > 1 else 1
        shared = whole(frame.pixels).intersection(whole(self._frame.pixels))
        changes = changed_places(
            crop_image(self._frame.pixels, shared), crop_image(frame.pixels, shared)
        )
        # A dialog that the paste has opened may show the text, although it is not yet inserted.
        dialogs = list_new_layers(frame, {layer.window for layer in self._frame.layers})
        return [
            box
            for box in changes
            if box.width >= min_width
            and not any(box.intersection(d.shown) for d in dialogs if not d.is_tooltip)
        ]

    def _read_changes(self, frame: Frame, changes: list[Box]) -> list[str]:
        if not changes:
            return []
        region = get_bounding_box(changes).copy(-_CONTEXT_WIDTH, -8, 2 * _CONTEXT_WIDTH, 16)
        lines = TextLookup(self._verb.context, TextQuery(), lambda _: region).find(frame)
        return [
            fold_lookalikes(line.name or "")
            for line in lines
            if any(line.intersection(box) for box in changes)
        ]

    def _shows_tail(self, lines: list[str]) -> bool:
        last_line = self._text.strip()[-_MAX_LINE_LENGTH:].rpartition("\n")[2]
        tail, screen_text = fold_lookalikes(last_line)[-_SAMPLE_LENGTH:], "".join(lines)
        # OCR may misread one character, but a field that truncates loses the last ones.
        return bool(tail) and any(
            _contains_similar(screen_text[max(match.end() - len(tail) - 1, 0) : match.end()], tail)
            for match in re.finditer(f"(?<={re.escape(tail[-2:])})", screen_text)
        )

    def _may_hide_text(self, lines: list[str], changes: list[Box]) -> bool:
        """Return whether OCR could not show the text: it is in another script, or is bullets."""
        alphabet = self._verb.context.reader.alphabet
        tail = keep_alphanumeric(self._text[-_MAX_LINE_LENGTH:])[-_SAMPLE_LENGTH:]
        if len(tail) < _MIN_READABLE_LENGTH or not alphabet.issuperset(tail):
            return True
        is_wide = any(box.width > 1.5 * box.height for box in changes)  # unlike a spinner
        return is_wide and all(len(set(line)) < _MIN_READABLE_LENGTH for line in lines)


def _contains_similar(text: str, sample: str) -> bool:
    matcher = difflib.SequenceMatcher(None, text, sample, autojunk=False)
    anchor = matcher.find_longest_match()
    start = max(anchor.a - anchor.b - 1, 0)
    matcher.set_seq1(text[start : start + len(sample) + 2])
    shared_count = sum(block.size for block in matcher.get_matching_blocks())
    return shared_count >= _MIN_SIMILARITY * len(sample)
