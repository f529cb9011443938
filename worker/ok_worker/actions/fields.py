"""Text fields."""

from functools import partial

from ok_protocol.masking import add_typed, is_secret_name, mask
from ok_worker.actions import field_text, pending
from ok_worker.actions.clipboard import offer_text, paste
from ok_worker.actions.verb import Control, Verb, format_name, list_new_layers
from ok_worker.box import Box
from ok_worker.elements.element import Element
from ok_worker.elements.source import FIELDS
from ok_worker.errors import ExpectationFailed, Miss
from ok_worker.locators.controls import FIELD
from ok_worker.locators.element_lookups import ElementLookup
from ok_worker.locators.names import normalize_name
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady
from ok_worker.vision.displacement import copy_patch, is_patch_at

_MAX_TYPED_LENGTH = 60  # a longer text is pasted
_BULLETS = set("*•●∙")


def fill_field(verb: Verb, control: Control, text: str, expected: str | None) -> None:
    context, target = verb.context, verb.find_control(control, FIELD)
    what = f'the field "{format_name(control)}"'
    pending.discard_values(context, lambda value: value.is_control(target.match))
    accepted = [text] if expected is None else [expected, text]
    if isinstance(target.match, Element) and target.match.role == "cell":
        _edit_cell(verb, target, what, accepted)
        return
    initial_field, initial_pixels = (
        target.match,
        copy_patch(context.frames.current.pixels, target.match),
    )
    _focus_field(verb, target)
    _replace_text(verb, target, what, accepted, is_secret_name(format_name(control)))

    def has_text(field: Box) -> bool:
        if isinstance(field, Element):  # it may reformat its text only when it loses the focus
            return _is_unreadable(field) or _holds_text(
                field, accepted if field.focused else accepted[:1]
            )
        return field_text.shows_text(context, field, accepted)

    def has_foreign_text(field: Box) -> bool:
        """A click that submits may clear the field, reset it or reformat its text."""
        frame = context.frames.current
        if isinstance(field, Element) and isinstance(initial_field, Element):
            shown = "" if field.value == initial_field.value else field.value or ""
        else:
            dx, dy = field.x - initial_field.x, field.y - initial_field.y
            is_reset = is_patch_at(frame.pixels, initial_pixels, dx, dy, ignores_caret=True)
            shown = (
                ""
                if is_reset
                else " ".join(line.name or "" for line in field_text.read_lines(context, field))
            )
        is_number = not any(map(str.isalpha, shown))  # which a stepper or a calculation changes
        return not is_number and not any(
            field_text.is_similar(shown, known) for known in (*accepted, field.name or text)
        )

    message = (
        f"{what} no longer holds the text that was given. If it reformats that, pass expected="
    )
    pending.add_value(context, "text", target, has_text, message, has_foreign_text)


def read_field(verb: Verb, control: Control) -> str:
    target, what = verb.find_control(control, FIELD), f'the field "{format_name(control)}"'
    field, text = verb.wait_until(what, target.resolve_stable, "could not be read"), None
    if isinstance(field, Element) and not _is_unreadable(field):
        text = field.name if field.role == "cell" else field.value
    else:
        windows = verb.list_windows()
        _focus_field(verb, target)
        if any(
            not layer.is_tooltip for layer in list_new_layers(verb.context.frames.take(), windows)
        ):
            verb.press("esc")  # it is a drop-down, whose choice other keys would change
            verb.wait_until(
                what, partial(_require_windows, verb, windows), "did not close its list"
            )
            read_text = field_text.read_by_ocr
        else:
            read_text = field_text.read_own_text
        text = verb.wait_until(what, partial(read_text, verb, target, what), "could not be read")
    if text is None or (text and set(text) <= _BULLETS):
        message = f'The field "{format_name(control)}" cannot be read. A password never is.'
        raise ExpectationFailed(message, "a field with text", Miss([], None, [field], "unreadable"))
    return text


def _replace_text(
    verb: Verb, target: Target, what: str, accepted: list[str], is_secret: bool
) -> None:
    text, field = accepted[-1], target.match

    def require_text() -> None:
        field = target.resolve()
        if isinstance(field, Element) and not _is_unreadable(field):
            if _holds_text(field, accepted):
                return
            if not field.focused and field.role != "combobox":
                raise NotReady(f"it lost the focus. {field_text.STRAY_KEYS}", field)
            if field.value and text.startswith(field.value):
                raise NotReady(
                    f"it has only the first {len(field.value)} characters of the {len(text)} given. "
                    f"It may limit their number. {field_text.STRAY_KEYS}",
                    field,
                )
            length = len(field.value or "") if field.length is None else field.length
        else:
            shown = field_text.read_displayed_text(verb, target, what)
            if shown in accepted or (shown and len(shown) == len(text) and set(shown) <= _BULLETS):
                return
            if shown is None:
                raise NotReady("it has nothing that can be read", field)
            if not shown:
                raise NotReady(f"it is still empty. {field_text.STRAY_KEYS}", field)
            length = len(shown)
        # Its text is not quoted, since that may be most of a password.
        raise NotReady(
            f"it has another text, of {length} characters for the {len(text)} given. "
            "If it reformats its text, pass expected=",
            field,
        )

    confirm = partial(verb.wait_until, what, require_text, "did not take the text")
    is_password = isinstance(field, Element) and field.length is not None
    for value in accepted:
        add_typed(value, is_password=is_password or is_secret)
    is_typed = _should_type(text, is_secret=is_password or mask(text) != text)
    with verb.context.device.keep_focus():
        field_text.select_all(verb, field)
        if not (text and isinstance(field, Element)):  # in Tk, a paste does not replace a selection
            verb.press("backspace")
        if is_typed:
            verb.gestures.type(text)
        elif isinstance(field, Element) and field.value not in (None, *accepted):
            with offer_text(verb, text):  # its value shows when it has the text
                verb.press("ctrl+v")
                confirm()
                return
        else:
            paste(verb, text, caller_verifies=True)
        confirm()


def _edit_cell(verb: Verb, cell: Target, what: str, accepted: list[str]) -> None:
    """Fill a grid's cell that has an editor only after a double click."""
    verb.click(cell, count=2)
    bounds = cell.match
    editor = verb.find_target(ElementLookup(verb.context, FIELDS, where=lambda _: bounds))
    verb.wait_until(what, partial(_require_focus, editor), "did not take the focus")
    _replace_text(verb, editor, what, accepted, is_secret=False)
    verb.disable_restart()
    verb.press("enter")

    def require_text() -> None:
        if normalize_name(cell.resolve().name or "") != normalize_name(accepted[0]):
            raise NotReady(
                "it shows another text. If it reformats its text, pass expected=", cell.match
            )

    verb.wait_until(what, require_text, "did not take the text")


def _is_unreadable(field: Element) -> bool:
    return field.value is None and field.length is None and field.role != "cell"


def _holds_text(field: Element, accepted: list[str]) -> bool:
    if field.length is None:
        value = field.value or ""
        return value in accepted or (set(value) <= _BULLETS and len(value) == len(accepted[-1]))
    return any(field.length in (len(text), len(text.encode("utf-16-le")) // 2) for text in accepted)


def _should_type(text: str, *, is_secret: bool) -> bool:
    """Text that has keys in it, or is slow to type, is pasted. A secret never is."""
    has_keys = "\n" in text or "\t" in text
    if is_secret and has_keys:
        raise ValueError("A secret with a tab or a line break cannot be typed into one field.")
    return is_secret or (text.isascii() and not has_keys and len(text) <= _MAX_TYPED_LENGTH)


def _focus_field(verb: Verb, target: Target) -> None:
    """Keys that are sent to a field without the focus could do anything."""
    neighbour = field_text.copy_neighbour(verb.context, target)
    verb.click(target, is_idempotent=True)
    target.neighbour = neighbour
    what = f'the field "{target.match.name}"'
    verb.wait_until(what, partial(_require_focus, target), "did not take the focus")


def _require_focus(target: Target) -> None:
    field = target.resolve()
    if isinstance(field, Element) and field.role != "combobox" and not field.focused:
        raise NotReady("a click did not give it the focus", field)


def _require_windows(verb: Verb, windows: set[int]) -> None:
    if verb.list_windows() - windows:
        raise NotReady("it is still open")
