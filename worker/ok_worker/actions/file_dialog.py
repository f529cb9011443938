"""The open or save dialog."""

import contextlib
import re
from pathlib import Path

from ok_worker.actions.clipboard import paste
from ok_worker.actions.scrolling import get_front_window
from ok_worker.actions.verb import Verb
from ok_worker.locators.element_lookups import ElementLookup
from ok_worker.locators.geometry import is_in_region
from ok_worker.locators.lookups import Lookup, TextLookup, TextQuery
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady

_DIALOG_HEIGHT = 180
_DIALOG_TITLE = re.compile(r"open|save|select|choose|upload|file|打开|保存|另存|选择|文件", re.I)
_DIALOG_TEXT = re.compile(r"^(File ?name|Recent|Other ?Locations|文件名)", re.I)
# An O that is underlined, as a shortcut, may be read as a Q.
_ACCEPT = re.compile(r"^([OQ]pen|Save|Select|Choose|Upload|OK|打开|保存|选择)(\(.\))?$")
_MAY_CREATE = re.compile("Save|OK|保存")


def choose_file(verb: Verb, path: Path) -> None:
    context = verb.context
    dialogs = ElementLookup(context, ["dialog"], [_DIALOG_TITLE])

    def find_dialog() -> int:
        frame = context.frames.current
        over = [layer for layer in frame.layers[1:] if layer.shown.height > _DIALOG_HEIGHT]
        if over:
            top = over[-1].shown
            texts = TextLookup(context, TextQuery([_DIALOG_TEXT]), lambda _: top)
            is_listed = any(is_in_region(top, element) for element in dialogs.find(frame))
            if is_listed or _has_dialog_title(verb) or texts.find(frame):
                return over[-1].window
        raise NotReady("no open or save dialog is showing. Open it first")

    window = verb.wait_until("a file dialog", find_dialog, "did not appear")
    button = None if path.exists() else _find_accept_button(verb, window)
    if button and not _MAY_CREATE.match(
        button.match.name or ""
    ):  # a browser would upload it, empty
        raise FileNotFoundError(f"There is no file {path} to open. Check the path.")
    # With no window manager, Tk's dialog gets keys only while the pointer is over it.
    verb.gestures.move(get_front_window(context).center())
    # All such dialogs take a whole path. GTK's shows its field when the first character is typed.
    text = str(path)
    verb.press(*["home", "shift+end"] if "problem" in dialogs.answer else ["ctrl+a"])
    verb.gestures.type(text[0])
    paste(
        verb, text[1:], caller_verifies=True
    )  # typing would race with the dialog's completion of names
    with contextlib.suppress(NotReady):  # the tree may have had it before its window showed
        window = find_dialog()
    if window not in verb.list_windows():  # the click, or Enter, would go to the window behind it
        window = verb.wait_until("the file dialog", find_dialog, "did not stay open")
    # Not Enter if that can be helped: in Chromium's dialog it means Cancel, which closes it too.
    if button := _find_accept_button(verb, window):
        verb.click(button, is_final=True)
    else:
        verb.disable_restart()
        verb.press("enter")

    def require_closed() -> None:
        if window in verb.list_windows():
            raise NotReady("it is still open. It may not accept that file, or be asking a question")

    verb.wait_until("the file dialog", require_closed, "did not close")


def _has_dialog_title(verb: Verb) -> bool:
    areas = [a for a in verb.context.device.list_client_areas()[1:] if a.height > _DIALOG_HEIGHT]
    return bool(areas and _DIALOG_TITLE.search(areas[-1].name or ""))


def _find_accept_button(verb: Verb, window: int) -> Target | None:
    context, frame = verb.context, verb.context.frames.take()
    dialog = next((layer.shown for layer in frame.layers if layer.window == window), None)
    # The title, at the top, may match too.
    lower_half = dialog and dialog.copy(0, dialog.height // 2, 0, -(dialog.height // 2))
    lookups: list[Lookup] = [
        ElementLookup(context, ["button"], [_ACCEPT], lambda _: dialog),
        TextLookup(context, TextQuery([_ACCEPT]), lambda _: lower_half),
        TextLookup(context, TextQuery([_ACCEPT]), lambda _: dialog),
    ]
    for lookup in lookups:
        if matches := lookup.find(frame):
            return verb.find_target(lookup, [max(matches, key=lambda box: box.y)])
    return None
