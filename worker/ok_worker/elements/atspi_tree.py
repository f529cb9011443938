"""Batched reads of AT-SPI objects."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any

from ok_worker.box import Box, from_bbox
from ok_worker.elements.bus import Bus, Call, Ref, method, prop
from ok_worker.elements.source import remove_placeholders

# The numbers of AtspiRole.
ROLE_NUMBERS = {
    "textbox": (40, 61, 79),
    "spinbutton": (52,),
    "combobox": (11,),
    "checkbox": (7, 130),
    "radio": (44,),
    "menuitemcheckbox": (8,),
    "menuitemradio": (45,),
    "button": (43, 62, 129),
    "link": (88,),
    "menuitem": (33, 35),
    "option": (32, 35),
    "slider": (51,),
    "tab": (37,),
    "treeitem": (91,),
    "cell": (56,),
    "columnheader": (10, 57),
    "dialog": (2, 16, 19),
    "heading": (83,),
    "img": (26, 27),
    "label": (29, 116),
    "table": (55, 65, 66),
}
LABEL, LIST_ITEM, PASSWORD, TOGGLE_BUTTON, TABLE_ROW, WEB_PAGE = 29, 32, 40, 62, 90, 95
LISTS = (31, 33, 41, 98)
SCROLLERS = (49, 68, WEB_PAGE, 98)
DESKTOP = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
MAX_DEPTH = 60
_LABELLED_BY = 2
_CELL_DEPTH = 4


class State(IntEnum):
    """Bits of AtspiStateSet."""

    CHECKED = 1 << 4
    DEFUNCT = 1 << 6
    FOCUSED = 1 << 12
    MODAL = 1 << 16
    PRESSED = 1 << 20
    SENSITIVE = 1 << 24
    SHOWING = 1 << 25
    INDETERMINATE = 1 << 32


class Tree:
    """Owns the bus, and caches what does not change: toolkits, and a browser's roles and parents."""

    def __init__(self) -> None:
        self.bus = Bus()
        self._toolkits: dict[str, str] = {}
        self._roles: dict[Ref, int] = {}
        self._parents: dict[Ref, Ref] = {}

    def clear_caches(self) -> None:
        self._roles.clear()
        self._parents.clear()

    def is_browser(self, ref: Ref) -> bool:
        return self.get_toolkit(ref).startswith(("chrom", "gecko"))

    def get_toolkit(self, ref: Ref) -> str:
        """Return a name with its major version, such as "gtk 4" or "chromium 1"."""
        if ref[0] not in self._toolkits:
            root = (ref[0], DESKTOP[1])
            keys = ("ToolkitName", "Version")
            name, version = self.bus.all([prop(root, f"Application.{key}") for key in keys])
            self._toolkits[ref[0]] = f"{name} {str(version).partition('.')[0]}".lower()
        return self._toolkits[ref[0]]

    def is_window_relative(self, ref: Ref) -> bool:
        return self.get_toolkit(ref) == "gtk 4"  # it answers (0, 0) for screen coordinates

    def call_on_all(self, refs: Iterable[Ref], name: str) -> list[Any]:
        return self.bus.all([method(ref, name) for ref in refs])

    def get_roles(self, refs: Sequence[Ref]) -> dict[Ref, int]:
        unknown = [ref for ref in refs if ref not in self._roles]
        roles = dict(zip(unknown, self.call_on_all(unknown, "Accessible.GetRole"), strict=True))
        # A toolkit may reuse a reference for another widget. A browser never does.
        self._roles |= {ref: role for ref, role in roles.items() if role and self.is_browser(ref)}
        return {ref: roles[ref] if ref in roles else self._roles[ref] for ref in refs}

    def get_states(self, refs: Iterable[Ref]) -> list[int]:
        return list(map(parse_states, self.call_on_all(refs, "Accessible.GetState")))

    def build_bounds_call(self, ref: Ref) -> Call:
        return method(ref, "Component.GetExtents", "u", int(self.is_window_relative(ref)))

    def get_bounds(self, refs: Iterable[Ref]) -> list[Box | None]:
        return list(map(parse_bounds, self.bus.all(list(map(self.build_bounds_call, refs)))))

    def filter_by_state(self, refs: list[Ref], state: State) -> list[Ref]:
        return [ref for ref, bits in zip(refs, self.get_states(refs), strict=True) if bits & state]

    def list_children(self, refs: Iterable[Ref]) -> list[Ref]:
        answers = self.call_on_all(refs, "Accessible.GetChildren")
        return [child for children in answers for child in children or [] if exists(child)]

    def list_ancestors(self, ref: Ref, *, uses_cache: bool = True) -> list[Ref]:
        """Return `ref`, then its parent, and so on up to the application."""
        ancestors, uses_cache = [ref], uses_cache and self.is_browser(ref)
        while len(ancestors) < MAX_DEPTH and (ref := ancestors[-1])[1] != DESKTOP[1]:
            parent = self._parents.get(ref) if uses_cache else None
            if not exists(parent := parent or self.bus.one(prop(ref, "Accessible.Parent"))):
                break
            self._parents[ref] = parent
            ancestors.append(parent)
        return ancestors

    def list_labels(self, refs: list[Ref]) -> list[list[Ref]]:
        return [
            [label for kind, labels in relations or [] if kind == _LABELLED_BY for label in labels]
            for relations in self.call_on_all(refs, "Accessible.GetRelationSet")
        ]

    def get_names(self, refs: list[Ref], *, uses_labels: bool = False) -> dict[Ref, str]:
        answers = self.bus.all([prop(ref, "Accessible.Name") for ref in refs])
        names = dict(zip(refs, map(parse_name, answers), strict=True))
        nameless = [ref for ref in refs if uses_labels and not names[ref]]
        for ref, labels in zip(nameless, self.list_labels(nameless), strict=True):
            names[ref] = " ".join(self.get_names(labels).values())
        return names

    def get_value(self, ref: Ref, role: str) -> str | None:
        bus = self.bus
        if role == "slider":
            return f"{bus.one(prop(ref, 'Value.CurrentValue')) or 0:g}"
        if role == "combobox":  # which keeps its choice itself, or in the list that is its child
            if self.is_browser(ref) and (choice := self._get_selected_option(ref)):
                return choice
            children = self.list_children([ref])
            descendants = [*children, *self.list_children(children[:3])[:9]]
            for entry, number in self.get_roles(descendants).items():
                if number in ROLE_NUMBERS["textbox"]:  # it is editable, and this has its text
                    return self.get_value(entry, "textbox")
            if self.is_window_relative(ref):  # GTK 4 shows the choice inside a toggle button
                return self.read_texts(self.list_children(children[:1]), 6)[0]
            holders = [ref, *children[:1]]
            chosen = bus.all([method(h, "Selection.GetSelectedChild", "i", 0) for h in holders])
            if chosen := list(filter(exists, chosen)):
                return self.read_texts(chosen)[0]
        text = bus.one(method(ref, "Text.GetText", "ii", 0, -1))
        if role == "combobox" and self.get_toolkit(ref).startswith("qt") and not text:
            return str(bus.one(prop(ref, "Accessible.Name")) or "")  # Qt names it by its choice
        if role == "combobox" and text != remove_placeholders(text or ""):
            return self.read_texts(self.list_children([ref])[:1] or [None])[0]
        return None if text is None or "\ufffc" in text else text  # rich text is in pieces

    def _get_selected_option(self, ref: Ref) -> str | None:
        """Return the choice of a page's <select>, in two calls."""
        option = self.bus.one(method(ref, "Selection.GetSelectedChild", "i", 0))
        return self.get_names([option])[option] if exists(option) else None

    def read_texts(self, cells: Sequence[Ref | None], depth: int = _CELL_DEPTH) -> list[str]:
        """Return each cell's text, or else its name, or else the text of its children."""
        refs = [cell for cell in cells if cell and exists(cell)]
        toggles: list[Ref] = []
        if depth < _CELL_DEPTH:  # inside a cell, there may be a field
            roles = self.get_roles(refs)
            numbers = (*ROLE_NUMBERS["checkbox"], *ROLE_NUMBERS["radio"])
            toggles = [ref for ref in refs if roles[ref] in numbers]
            refs = [ref for ref in refs if roles[ref] != PASSWORD]
        contents = self.bus.all([method(ref, "Text.GetText", "ii", 0, -1) for ref in refs])
        pairs = list(zip(refs, contents, strict=True))
        texts = {ref: text.strip() for ref, text in pairs if text and "\ufffc" not in text}
        texts |= self.get_names([ref for ref in refs if ref not in texts])
        for ref, states in zip(toggles, self.get_states(toggles), strict=True):
            texts[ref] = "☑" if states & State.CHECKED else "☐"
        for ref, text in pairs:
            if depth and not texts[ref] and text != "":
                parts = self.read_texts(self.list_children([ref]), depth - 1)
                texts[ref] = " ".join(filter(None, parts))
        return [texts.get(cell, "") if cell else "" for cell in cells]


def parse_states(words: list[int] | None) -> int:
    return words[0] | words[1] << 32 if words else 0


def parse_bounds(bbox: Sequence[int] | None) -> Box | None:
    return from_bbox(bbox) if bbox and min(bbox[2:]) > 0 else None


def parse_name(name: str | None) -> str:
    return remove_placeholders(name or "").strip()


def parse_ref(text: str) -> Ref:
    name, slash, path = text.partition("#")[0].partition("/")
    return name, slash + path


def exists(ref: Ref | None) -> bool:
    return bool(ref and ref[0] and not ref[1].endswith("/null"))
