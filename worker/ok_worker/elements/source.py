"""The contract of an element source. Bounds are pixels of the screen."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ok_worker.box import Box

FIELDS = ("textbox", "spinbutton", "combobox")
TOGGLES = ("checkbox", "radio", "menuitemcheckbox", "menuitemradio")
MENU_ITEMS = ("menuitem", "menuitemcheckbox", "menuitemradio")
OPERABLE = (*FIELDS, *TOGGLES, "button", "link", "menuitem", "option", "slider", "tab", "treeitem")
# ARIA's names, and "label" for plain text, for which ARIA has none.
ROLES = (*OPERABLE, "cell", "columnheader", "dialog", "heading", "img", "label", "table")
BOUNDS_UPDATE_DELAY_S = 0.6  # Chromium batches accessibility bounds updates for up to 0.5 s


@dataclass(frozen=True)
class ElementQuery:
    roles: Collection[str]
    matches_name: Callable[[str], bool] = lambda name: True
    ref: str | None = None  # only this element, from an earlier answer, even if it is out of view
    timeout: float = 5  # seconds for which the application may be silent
    focused_only: bool = False  # a hint: a source may then skip other elements, and tables
    pages_only: bool = False  # only inside web pages
    pid: int | None = None  # None is every application


@dataclass
class Node:
    """An element. A password field has a `length`, and never a `value`."""

    ref: str
    role: str
    name: str
    bounds: Box
    window: Box  # the top-level window that it is in, named by its title
    enabled: bool = True
    focused: bool = False
    checked: bool | None = None  # None if it has no such state, or is half ticked
    value: str | None = None
    length: int | None = None
    modal: bool = False
    in_popup: bool = False  # it shows only while a window of its own is open
    is_showing: bool = True
    is_behind_dialog: bool = False  # one that is drawn inside the same window
    is_window_relative: bool = False  # the toolkit does not know where its window is


class NoTree(Exception):
    """The application publishes no elements, or there is nothing to ask it through."""


class NoAnswer(Exception):
    """The application has a tree, and did not answer in time."""


class ElementSource(ABC):
    @abstractmethod
    def find_nodes(self, query: ElementQuery) -> list[Node]:
        """Return the showing elements that match. Raise `NoTree` or `NoAnswer` if that is unknown."""

    @abstractmethod
    def flush_updates(self, node: Node, timeout: float) -> float:
        """Make the application publish pending changes around `node`.

        Return the seconds by which the tree may still lag behind the pixels.
        """

    @abstractmethod
    def find_obstacle(self, node: Node, timeout: float) -> str | None:
        """Return why a click on the centre of `node` would miss it, or None."""

    @abstractmethod
    def get_row_bounds(self, node: Node, timeout: float) -> Box | None:
        """Return the bounds of the table row or list item that contains `node`, or None."""

    @abstractmethod
    def list_options(self, node: Node, timeout: float) -> list[str]:
        """Return the names of all options, in view or not, of a drop-down or of an option's list."""

    @abstractmethod
    def read_rows(self, table: Node, timeout: float) -> list[list[str]] | None:
        """Return all of a table's cells, the header first. None if the tree has only some."""

    def has_exact_hit_test(self, ref: str) -> bool:
        """Return whether `find_obstacle` also notices layers that are not in the tree."""
        return False

    def close(self) -> None:
        return


def remove_placeholders(text: str) -> str:
    """Remove the characters that stand for an element's children."""
    return text.replace("\ufffc", "")
