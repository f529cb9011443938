"""Reading a table: from the tree, or else through the clipboard, or else by OCR."""

import csv
import io
import re

from ok_worker.actions.clipboard import copy
from ok_worker.actions.gestures import Click
from ok_worker.actions.scrolling import DOWN, MAX_PAGE_COUNT, UP, Scroller
from ok_worker.actions.verb import Verb, list_new_layers
from ok_worker.box import Box, crop_image
from ok_worker.elements.element import Element
from ok_worker.errors import ExpectationFailed, Miss
from ok_worker.locators.element_lookups import ElementLookup, call_tree
from ok_worker.locators.geometry import is_in_region
from ok_worker.locators.lookups import TextLookup, TextQuery, require_one
from ok_worker.locators.targets import Target
from ok_worker.locators.waits import NotReady
from ok_worker.vision import controls, grid
from ok_worker.vision.displacement import measure_changed_fraction
from ok_worker.vision.frame import Frame

Rows = list[list[str]]

_MIN_SELECTED_FRACTION = (
    0.01  # of the table's pixels, which Ctrl+A must change before Ctrl+C is sent
)
_BLANK_ROW_COUNT = 2.5  # of space under the last row, which shows that it is the last
_SELECTION_TIMEOUT_S = 2.0  # after which OCR reads the table
# In a terminal Ctrl+C ends the program. In a browser Ctrl+A ticks all of a grid's rows.
_TERMINALS = re.compile(
    r"term|konsole|console|rxvt|kitty|alacritty|putty|mintty|tilix|cascadia|^(st|foot|cmd)\b", re.I
)
_BROWSERS = re.compile(r"chrom|firefox|msedge|brave|vivaldi|opera", re.I)
_MAX_NAMED = 30
_MIN_CONFIDENCE = 0.9
# A letter that looks like a digit, or the other way round, where either could stand.
_LOOKALIKE = re.compile(r"(?=\S*[0-9])(?=\S*[A-Za-z])\S*[O0l1I]|^[OlI]+$")


def read_table(verb: Verb, region: Box | None) -> Rows:
    table = _find_table(verb, region)
    if isinstance(table, Target) and (rows := _read_from_tree(verb, table)):
        return rows
    before = verb.list_windows()

    def require_no_dialog() -> None:
        """Behind one, a table neither copies nor scrolls, and so would seem to end."""
        for layer in list_new_layers(verb.context.frames.take(), before):
            if not layer.is_tooltip:
                raise _build_failure(
                    "A dialog opened while the table was being read, so rows could be lost. "
                    "Deal with its cause first, or give it to add_popup_handler.",
                    layer.shown,
                )

    rows = _read_from_clipboard(verb, region) if _can_copy(verb, table) else None
    require_no_dialog()
    rows = rows or _read_from_pixels(verb, region)
    require_no_dialog()
    return rows


def _find_table(verb: Verb, region: Box | None) -> Target | bool:
    """Return the table, or else whether the application has a tree."""
    context, lookup = verb.context, ElementLookup(verb.context, ["table"])

    def list_tables() -> list[Element]:
        tables = lookup.list_candidates(context.frames.current)
        if "silent" in lookup.answer:
            raise NotReady(lookup.answer["problem"])
        return [
            t for t in tables if is_in_region(region, t) or (region and is_in_region(t, region))
        ]

    if not (tables := verb.wait_until("a table", list_tables, "could not be read")):
        return lookup.has_tree
    require_one(tables[0].copy(name="table").among([table.copy(name="table") for table in tables]))
    return Target.from_box(context, tables[0])


def _read_from_tree(verb: Verb, table: Target) -> Rows | None:
    def read_rows() -> Rows | None:
        element = table.resolve_stable()
        assert isinstance(element, Element)
        return call_tree(
            verb.context, lambda _: verb.context.elements.read_rows(element, verb.timeout)
        )

    return verb.wait_until("the table", read_rows, "could not be read")


def _can_copy(verb: Verb, table: Target | bool) -> bool:
    window = verb.context.device.current()
    names = (window.exe, window.window_class) if window else ()
    if any(map(_TERMINALS.search, names)):
        return False
    # A page with no table in its tree may draw a spreadsheet on a canvas.
    return table is True or not any(map(_BROWSERS.search, names))


def _read_from_clipboard(verb: Verb, region: Box | None) -> Rows | None:
    frames = verb.context.frames
    if region:
        x = controls.find_safe_column(frames.take().pixels, region)
        verb.gestures.click((x, region.center()[1]), Click())
        frames.settle(0.1, 1, lambda frame: True)
    before, layers = crop_image(frames.take().pixels, region), frames.current.layers

    def is_selected(frame: Frame) -> bool:
        return (
            measure_changed_fraction(before, crop_image(frame.pixels, region))
            > _MIN_SELECTED_FRACTION
        )

    verb.press("ctrl+a")
    frames.settle(0, _SELECTION_TIMEOUT_S, is_selected)
    if not is_selected(frames.current) or len(frames.current.layers) > len(layers):
        return None  # it may be a terminal on a remote screen
    text = copy(verb, verb.timeout) or ""
    verb.press("ctrl+home")  # which clears the selection
    # Spreadsheets quote only a cell that has a tab or a line break. Other quotes are its own.
    rows = [line.split("\t") for line in text.replace("\r\n", "\n").split("\n") if line]
    if len({len(row) for row in rows}) > 1:
        rows = list(csv.reader(io.StringIO(text, newline=""), csv.excel_tab))
    while rows and not any(rows[-1]):
        rows.pop()
    # Anything else is a page or a document with some tabs in it, or only the row with the focus.
    if len(rows) < 2 or len(rows[0]) < 2 or any(len(row) not in (0, len(rows[0])) for row in rows):
        return None
    width = max(n + 1 for row in rows for n, cell in enumerate(row) if cell)
    return [(row or [""] * width)[:width] for row in rows]


def _read_from_pixels(verb: Verb, region: Box | None) -> Rows:
    context = verb.context
    if not region:
        raise _build_failure(
            "The application neither describes a table nor copies one. "
            "Give box= around it, from its header down, to read it by OCR.",
            None,
        )
    lookup = TextLookup(context, TextQuery(threshold=0.01), lambda frame: region)
    scroller = Scroller(verb, region)
    lines = lookup.find(context.frames.take())
    is_short = lines and max(b.bottom + _BLANK_ROW_COUNT * b.height for b in lines) < region.bottom
    for _ in range(MAX_PAGE_COUNT):
        if not scroller.scroll_page(UP, 20, proves_end=not is_short):
            break
        is_short = False
    if not (first := grid.rows_of(lookup.find(context.frames.take()))):
        raise _build_failure("There is no text in that box.", region)
    header, low_confidence_texts = first[0], set[str]()
    titles = grid.under(header, header)

    def read_view() -> Rows:
        lines = lookup.find(context.frames.take())
        whole_rows = [
            row
            for row in grid.rows_of(lines)
            if all(
                region.y < b.center()[1] - 0.3 * b.height
                and b.center()[1] + 0.3 * b.height < region.bottom
                for b in row
            )
        ]
        low_confidence_texts.update(
            line.name or "" for line in lines if line.confidence < _MIN_CONFIDENCE
        )
        rows = [grid.under(header, row) for row in whole_rows]
        return rows[1:] if rows[:1] == [titles] else rows

    rows = page = read_view()
    for _ in range(MAX_PAGE_COUNT):
        has_moved = scroller.scroll_page(DOWN, proves_end=not is_short)
        previous_page, page = page, read_view()
        if not has_moved and page == previous_page:
            break
        if (longer := grid.joined(rows, page)) is None:
            raise _build_failure(
                f"After row {len(rows)}, OCR cannot tell how far the table has scrolled, "
                "so rows could be lost. If the application can export it, read that file.",
                region,
            )
        rows = longer
    else:
        raise _build_failure(
            f"After row {len(rows)}, the table is still scrolling, so rows would be lost. "
            "If the application can export it, read that file.",
            region,
        )
    guessed = [
        f"row {number} {title}"
        for number, row in enumerate(rows, 1)
        for title, cell in zip(titles, row, strict=True)
        if cell in low_confidence_texts or _LOOKALIKE.search(cell)
    ]
    named = ", ".join(guessed[:_MAX_NAMED]) + ", ..." * (len(guessed) > _MAX_NAMED)
    doubts = f" These {len(guessed)} cells are guesses: {named}."
    context.note(f"read_table used OCR.{doubts * bool(guessed)}")
    return [titles, *rows]


def _build_failure(message: str, region: Box | None) -> ExpectationFailed:
    return ExpectationFailed(message, "a table", Miss([], region))
