"""The part of the task API that reads the application's accessibility tree."""

from collections.abc import Sequence
from typing import cast

from ok_protocol.locator import Cell, Locator
from ok_worker.box import Box, Name, Names
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.errors import CaptureException, HiddenByDialog, Miss
from ok_worker.locators.conditions import FirstOutcome
from ok_worker.locators.element_lookups import ElementLookup
from ok_worker.locators.geometry import Region
from ok_worker.locators.lookups import quoted
from ok_worker.locators.regions import Anchor
from ok_worker.locators.resolver import build_lookup, expect_locator, select_match
from ok_worker.locators.waits import expect
from ok_worker.task.timing import TimeMethods


class ElementMethods(TimeMethods):
    """Finding controls by their role and name, and waiting for locators."""

    def expect_element(
        self, role: str, name: Names | None = None, box: Region | None = None, time_out: float = 0
    ) -> Element:
        """Wait for an element to show and stop moving, and return it.

            self.click(self.expect_element("button", "Save"))

        `role` is ARIA's: button, link, textbox, checkbox, radio, combobox, option, menuitem, tab,
        cell, dialog and so on. `name` must be the whole name; an icon button has one too.
        A click on the result waits until it is enabled and in reach, and raises if there were
        several. After `time_out` seconds (default 10) it raises `ExpectationFailed`.
        """
        locator = Locator(role=role, name=name, box=box)
        return cast(Element, expect_locator(self.executor, locator, time_out))

    def expect_cell(
        self, *, row: Anchor, column: Name, table: Name | None = None, timeout: float = 0
    ) -> Box:
        """Wait for the cell in the row that holds the text `row`, under the header `column`.

            self.fill_field(self.expect_cell(row="Bolt", column="Quantity"), 5)

        Its `name` is its text. `table` is the table's name, if several have such a row. Both the
        row and the header must be in view. After `timeout` seconds (default 10) it raises.
        """
        locator = Locator(role="cell", box=Cell(row, column, table))
        return expect_locator(self.executor, locator, timeout)

    def expect_any(self, timeout: float = 0, **locators: Locator) -> tuple[str, Box]:
        """Wait for the first of several outcomes, and return its keyword and its box.

            outcome, box = self.expect_any(saved=Locator(text="Saved"), error=Locator(text="Error"))

        While two match at once, the outcome is unknown. After `timeout` seconds (default 10) it
        raises `ExpectationFailed`.
        """
        if not locators or not all(isinstance(value, Locator) for value in locators.values()):
            raise TypeError(
                'expect_any needs a Locator for each outcome: saved=Locator(text="Saved").'
            )
        lookups = {key: build_lookup(self.executor, locator) for key, locator in locators.items()}
        outcome = FirstOutcome(self.executor, lookups)
        matches, keyword = expect(self.executor, outcome, timeout), outcome.keyword
        return keyword, select_match(lookups[keyword], locators[keyword], matches)

    def find_element(
        self, role: str, name: Names | None = None, box: Region | None = None
    ) -> Element | None:
        """`expect_element` without the wait: the element, or None."""
        locator = Locator(role=role, name=name, box=box)
        lookup, matches = _find_once(self.executor, locator)
        return cast(Element, select_match(lookup, locator, matches)) if matches else None

    def find_elements(
        self, role: str, name: Names | None = None, box: Region | None = None
    ) -> list[Element]:
        """All the showing elements that fit. Raises `CaptureException` if there is no tree to ask."""
        lookup, matches = _find_once(
            self.executor, locator := Locator(role=role, name=name, box=box)
        )
        # Of several, each is identified by its reference alone.
        return [
            cast(Element, select_match(lookup, None if matches[1:] else locator, [match]))
            for match in matches
        ]


def _find_once(context: TaskContext, locator: Locator) -> tuple[ElementLookup, Sequence[Box]]:
    lookup = cast(ElementLookup, build_lookup(context, locator))
    matches = lookup.once()
    if problem := lookup.answer.get("problem"):
        raise CaptureException(f"Cannot tell whether {lookup.what} is there: {problem}.")
    if not matches and (covered := lookup.list_covered()):
        cause = f"a dialog or menu covers {quoted(covered[0])}"
        raise HiddenByDialog(
            f"Cannot tell whether {lookup.what} is usable: {cause}. Close that first.",
            lookup.what,
            Miss([], None, covered, "hidden"),
        )
    return lookup, matches
