"""The part of the task API for forms, menus, tables and the clipboard."""

import os
from pathlib import Path

from ok_protocol.locator import Locator
from ok_worker.actions import (
    checkboxes,
    clipboard,
    drop_downs,
    fields,
    file_dialog,
    menus,
    pending,
    scrolling,
    tables,
)
from ok_worker.actions.verb import Control, Verb, format_name
from ok_worker.box import Box, Name, from_bbox
from ok_worker.locators.geometry import Region
from ok_worker.locators.resolver import build_lookup, resolve_region, select_match
from ok_worker.task.timing import TimeMethods


class FormMethods(TimeMethods):
    """Verbs that confirm their effect, or raise `ExpectationFailed`.

    A label is a whole text or a pattern, and `box` chooses among several. A `Locator`, an `Element`
    or a `Box` may be passed in its place. Each step of a verb waits for up to
    `time_out` seconds (default 10).
    """

    def fill_field(
        self,
        label: Control,
        text: str | float,
        box: Region | None = None,
        time_out: float = 0,
        *,
        expected: str | None = None,
    ) -> None:
        """Replace the text of the field with this label, and check that it holds exactly that.

            self.fill_field("Password", self.secret("SHOP_PASSWORD"))
            self.fill_field("Price", 5, expected="5.00")

        `expected` is what a field that reformats its text should hold. Of a password, only the
        length is checked. The text is checked again before the next click or Enter.
        """
        verb = Verb(self.executor, "fill_field", time_out, box)
        value = str(text).replace("\r\n", "\n")
        typed = verb.gestures.describe_text(value)
        verb.perform(lambda: fields.fill_field(verb, label, value, expected), label, **typed)

    def read_field(self, label: Control, box: Region | None = None, time_out: float = 0) -> str:
        """The text of the field, or the choice of the drop-down, with this label."""
        verb = Verb(self.executor, "read_field", time_out, box)
        return verb.read(lambda: fields.read_field(verb, label), label)

    def set_checked(
        self, label: Control, on: bool = True, box: Region | None = None, time_out: float = 0
    ) -> None:
        """Tick or untick a checkbox, or choose a radio button, unless it is so already."""
        if on not in (True, False):  # as the text "no" from a file would count as true
            raise TypeError(f"set_checked needs True or False, not {on!r}.")
        verb = Verb(self.executor, "set_checked", time_out, box)
        verb.perform(
            lambda: checkboxes.set_checked(verb, label, bool(on)),
            label,
            choice=bool(on),
        )

    def is_checked(self, label: Control, box: Region | None = None, time_out: float = 0) -> bool:
        """Whether a checkbox or radio button is on. It raises if that cannot be told."""
        verb = Verb(self.executor, "is_checked", time_out, box)
        return verb.read(lambda: checkboxes.is_checked(verb, label), label)

    def select_option(
        self,
        label: Control,
        option: Name,
        box: Region | None = None,
        time_out: float = 0,
        *,
        expected: Name | None = None,
    ) -> None:
        """Choose from a drop-down, scrolling its list if need be, and check that it shows the choice.

        `expected` is what it should show instead, if it returns to a prompt such as "Add tag".
        """
        verb = Verb(self.executor, "select_option", time_out, box)
        verb.perform(
            lambda: drop_downs.select_option(verb, label, option, expected),
            label,
            choice=format_name(option),
        )

    def choose_menu(self, *path: Control, time_out: float = 0) -> None:
        """Click through a menu, and check that it closes: `self.choose_menu("File", "Save")`."""
        if not path:
            raise ValueError('Name the menu and its item: choose_menu("File", "Save").')
        verb = Verb(self.executor, "choose_menu", time_out)
        verb.perform(lambda: menus.choose_menu(verb, path), " > ".join(map(format_name, path)))

    def choose_file(self, path: str | os.PathLike[str], time_out: float = 0) -> None:
        """Wait for the open or save dialog, give it a path, and check that it closes.

        A relative path starts from the project's folder.
        """
        verb, full = Verb(self.executor, "choose_file", time_out), self.executor.root / path
        verb.perform(
            lambda: file_dialog.choose_file(verb, full),
            full.name if Path(path).is_absolute() else Path(path).as_posix(),
        )

    def scroll_to(self, text: Name, box: Region | None = None) -> Box:
        """Scroll down, and then up, until a label is in view, and return its box.

        The wheel is turned over `box`, or the topmost window, in a column that has no control.
        """
        context, verb = self.executor, Verb(self.executor, "scroll_to", box=box)

        locator = Locator(text=text, box=box)

        def scroll() -> list[tuple[list[int], str | None]]:
            region = resolve_region(context, box) if box else scrolling.get_front_window(context)
            lookup = build_lookup(context, Locator(text=text, box=region))
            matches = scrolling.scroll_until_found(
                verb, lookup, scrolling.Scroller(verb, region), text
            )
            return [(match.bbox, match.name) for match in matches]

        matches = [from_bbox(bbox).copy(name=name) for bbox, name in verb.read(scroll, text)]
        return select_match(build_lookup(context, locator), locator, matches)

    def read_table(self, box: Region | None = None) -> list[list[str]]:
        """All of a table's rows, the header first, with "" for an empty cell.

        It asks the application. Failing that, it selects all and copies, after a click in `box`.
        Failing that too, it scrolls through `box` with OCR, and notes the cells that are guesses.
        """
        context, verb = self.executor, Verb(self.executor, "read_table")
        return verb.read(
            lambda: tables.read_table(verb, resolve_region(context, box) if box else None)
        )

    def copy_text(self, time_out: float = 0) -> str:
        """Press Ctrl+C and return what was copied. The clipboard is then put back as it was."""
        verb = Verb(self.executor, "copy_text", time_out)
        return verb.perform(lambda: clipboard.copy_selection(verb))

    def paste_text(self, text: str, time_out: float = 0) -> None:
        """Paste text with Ctrl+V, and check that it arrives. The clipboard is then restored.

        The focused field must hold the text or, with no elements, the screen must show it.
        """
        verb, text = Verb(self.executor, "paste_text", time_out), str(text)
        pending.prepare_for_text(self.executor, "")
        verb.perform(lambda: clipboard.paste(verb, text), **verb.gestures.describe_text(text))

    def clipboard(self) -> str:
        """The text on the clipboard, say after a click on the application's own Copy button."""
        return Verb(self.executor, "clipboard").read(
            lambda: self.executor.device.clipboard().read()
        )
