"""Elements through xa11y, which on Windows reads UI Automation."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import xa11y
import xxhash

from ok_worker.box import Box
from ok_worker.elements.source import (
    BOUNDS_UPDATE_DELAY_S,
    FIELDS,
    ElementQuery,
    ElementSource,
    NoAnswer,
    Node,
    NoTree,
    remove_placeholders,
)

_ROLES = {
    "textbox": ("text_field", "text_area"),
    "spinbutton": ("spin_button",),
    "combobox": ("combo_box",),
    "checkbox": ("check_box", "switch"),
    "radio": ("radio_button",),
    "menuitemcheckbox": (),  # xa11y calls them menu items, which have `checked`
    "menuitemradio": (),
    "button": ("button",),
    "link": ("link",),
    "menuitem": ("menu_item", "menu"),
    "option": ("list_item", "menu_item"),
    "slider": ("slider",),
    "tab": ("tab",),
    "treeitem": ("tree_item",),
    "cell": ("table_cell",),
    "columnheader": ("table_cell",),
    "dialog": ("dialog", "alert"),
    "heading": ("heading",),
    "img": ("image",),
    "label": ("static_text",),
    "table": ("table",),
}
_MAX_DEPTH = 60
_PROVIDER_TIMEOUT_S = 1.5  # UI Automation abandons a call after 2 s
_MAX_KNOWN_COUNT = 20_000
_INDEPENDENT_ROLES = ("window", "dialog", "menu", "combo_box")  # not clipped by their parents


class Xa11y(ElementSource):
    """Walks the tree on a thread, which is abandoned if the application hangs."""

    def __init__(self) -> None:
        self._known: dict[str, xa11y.Element] = {}  # those that were returned, by their refs
        self._step_count = 0
        self._thread: threading.Thread | None = None

    def find_nodes(self, query: ElementQuery) -> list[Node]:
        if query.pages_only:  # finding a page would take a walk of the whole tree
            return []
        return self._call_with_timeout(lambda: self._find_nodes(query), query.timeout)

    def flush_updates(self, node: Node, timeout: float) -> float:
        is_on_page = self._call_with_timeout(lambda: _is_on_page(self._known[node.ref]), timeout)
        return BOUNDS_UPDATE_DELAY_S if is_on_page else 0

    def find_obstacle(self, node: Node, timeout: float) -> str | None:
        def find() -> str | None:
            element, centre = self._known[node.ref], Box(*node.bounds.center())
            # UI Automation has no role for a scroll pane, so each ancestor may clip. A page's
            # elements may overflow their parents, so there only the page does.
            is_on_page = _is_on_page(element)
            for ancestor in _iterate_ancestors(element):
                clips = ancestor.role in ("web_area", "scroll_area") or not is_on_page
                if clips and (bounds := _get_bounds(ancestor)) and not bounds.contains(centre):
                    return "it is scrolled out of view"
                if ancestor.role in _INDEPENDENT_ROLES or node.in_popup:
                    break
            return None

        return None if node.role == "menuitem" else self._call_with_timeout(find, timeout)

    def get_row_bounds(self, node: Node, timeout: float) -> Box | None:
        def find() -> Box | None:
            element = self._known[node.ref]
            elements = (element, *_iterate_ancestors(element))
            rows = (row for row in elements if row.role in ("table_row", "list_item"))
            return next(map(_get_bounds, rows), None)

        return self._call_with_timeout(find, timeout)

    def list_options(self, node: Node, timeout: float) -> list[str]:
        def read() -> list[str]:
            root = self._known[node.ref]
            if node.role == "option":
                root = root.parent() or root
            elements = self._walk(root, includes_hidden=True)
            return [_get_name(option) for option in elements if option.role in _ROLES["option"]]

        return self._call_with_timeout(read, timeout)

    def read_rows(self, table: Node, timeout: float) -> list[list[str]] | None:
        def read() -> list[list[str]] | None:
            rows = [
                [
                    _get_name(cell) or remove_placeholders(cell.value or "").strip()
                    for cell in row.children()
                ]
                for row in self._walk(self._known[table.ref], includes_hidden=True)
                if row.role == "table_row"
            ]
            # Native lists publish only the rows in view. A page's table has them all.
            is_complete = _is_on_page(self._known[table.ref]) and len(set(map(len, rows))) == 1
            return rows if is_complete else None

        return self._call_with_timeout(read, timeout)

    def _find_nodes(self, query: ElementQuery) -> list[Node]:
        applications: Any = (
            xa11y.App.list() if query.pid is None else [xa11y.App.by_pid(query.pid, timeout=0)]
        )
        if not (windows := [window for app in applications for window in app.children()]):
            if self._known:
                raise NoAnswer
            raise NoTree("the application publishes no elements")
        if len(self._known) > _MAX_KNOWN_COUNT:
            self._known.clear()
        nodes = []
        for window in windows:
            if not (window_bounds := _get_bounds(window)):
                continue
            elements = list(self._walk(window))
            # xa11y reports a failed query as no children. Every window has a title bar or content.
            if len(elements) == 1 and window.role == "window" and not window.minimized:
                raise NoAnswer
            identities = Counter(map(_identify_element, elements))
            for index, element in enumerate(elements):
                role = next((role for role in query.roles if element.role in _ROLES[role]), None)
                if not (role and (bounds := _get_bounds(element))):
                    continue
                ref = f"{window.stable_id} {_identify_element(element)}"
                if identities[_identify_element(element)] > 1:
                    ref += f" {index} of {len(elements)}"  # so any insertion invalidates it
                ref = xxhash.xxh3_64_hexdigest(ref.encode(errors="replace"))
                if query.ref in (None, ref) and query.matches_name(name := _get_name(element)):
                    self._known[ref] = element
                    node = Node(ref, role, name, bounds, window_bounds.copy(name=window.name))
                    nodes.append(_add_state(node, element))
        return nodes

    def _walk(
        self, element: xa11y.Element, depth: int = 0, *, includes_hidden: bool = False
    ) -> Iterator[xa11y.Element]:
        self._step_count += 1
        if (element.visible or includes_hidden) and depth < _MAX_DEPTH:
            yield element
            for child in _list_children(element):
                yield from self._walk(child, depth + 1, includes_hidden=includes_hidden)

    def _call_with_timeout[T](self, function: Callable[[], T], timeout: float) -> T:
        """Return the result of `function`, unless it makes no progress for `timeout` seconds."""
        future = Future[T]()

        def run() -> None:
            try:
                future.set_result(function())
            except xa11y.TimeoutError, xa11y.PlatformError:  # which a busy provider causes
                future.set_exception(NoAnswer() if _has_provider() else NoTree("there is no tree"))
            except xa11y.XA11yError as error:
                future.set_exception(NoTree(f"the application publishes no elements ({error})"))
            except Exception as error:  # noqa: BLE001 (raised again in the caller)
                future.set_exception(error)

        if self._thread and not self._join_thread(self._thread, timeout):
            raise NoAnswer
        self._thread = threading.Thread(target=run, name="ok-runtime elements", daemon=True)
        self._thread.start()
        if not self._join_thread(self._thread, timeout):
            raise NoAnswer
        return future.result()

    def _join_thread(self, thread: threading.Thread, timeout: float) -> bool:
        step_count = -1
        while thread.is_alive() and step_count != (step_count := self._step_count):
            thread.join(timeout)
        return not thread.is_alive()


def _list_children(element: xa11y.Element) -> list[xa11y.Element]:
    """xa11y reports a query that timed out as no children, and a state that timed out as off."""
    start_time = time.monotonic()
    children = element.children()
    is_slow = time.monotonic() - start_time > _PROVIDER_TIMEOUT_S
    if is_slow and (not children or any(child.checked == "off" for child in children)):
        raise NoAnswer
    return children


def _has_provider() -> bool:
    """Return whether the system has an accessibility service at all."""
    try:
        return bool(xa11y.App.list())
    except xa11y.XA11yError as error:
        return isinstance(error, xa11y.TimeoutError)


def _identify_element(element: xa11y.Element) -> str:
    """Return what is constant about `element`. xa11y does not expose a runtime id."""
    name = "" if element.role == "combo_box" and element.name == element.value else element.name
    return f"{element.stable_id} {element.role} {name}"


def _iterate_ancestors(element: xa11y.Element) -> Iterator[xa11y.Element]:
    if parent := element.parent():
        yield parent
        yield from _iterate_ancestors(parent)


def _is_on_page(element: xa11y.Element) -> bool:
    return any(ancestor.role == "web_area" for ancestor in _iterate_ancestors(element))


def _get_name(element: xa11y.Element) -> str:
    return remove_placeholders(element.name or "").strip()


def _add_state(node: Node, element: xa11y.Element) -> Node:
    node.enabled, node.focused, node.modal = element.enabled, element.focused, element.modal
    node.checked = {"on": True, "off": False}.get(element.checked or "")
    raw = element.raw
    if "password" in str(raw.get("atspi_role")) or any("password" in k and raw[k] for k in raw):
        node.length = len(element.value or "")
    elif node.role in (*FIELDS, "slider"):
        node.value = remove_placeholders(element.value or "")
        if node.role == "combobox" and not node.value:
            options = (option for child in element.children() for option in child.children())
            node.value = next((option.name for option in options if option.selected), "")
    return node


def _get_bounds(element: xa11y.Element) -> Box | None:
    rect = element.bounds
    if not (rect and rect.width > 0 < rect.height):
        return None
    return Box(rect.x, rect.y, rect.width, rect.height)
