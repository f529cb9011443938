"""Whether the absence of a match is evidence, given the dialogs and menus that are open."""

from ok_worker.box import Box, whole
from ok_worker.elements.element import Element
from ok_worker.elements.source import ElementQuery
from ok_worker.errors import Miss
from ok_worker.layers import covered_parts
from ok_worker.locators.element_lookups import query_tree
from ok_worker.locators.lookups import Lookup, TextLookup
from ok_worker.vision.frame import Frame


def list_hidden_parts(lookup: Lookup, frame: Frame) -> list[Box]:
    """Return the parts of the lookup's region that windows, or a page's own dialogs, hide."""
    region = lookup.region(frame) or whole(frame.pixels)
    return covered_parts(frame.layers, region) or list_page_dialogs(lookup, frame)


def list_page_dialogs(lookup: Lookup, frame: Frame) -> list[Box]:
    """Return the dialogs that a web page draws over what a text lookup may be looking for."""
    context, region = lookup.context, lookup.region(frame) or whole(frame.pixels)
    if not isinstance(lookup, TextLookup):
        return []

    def find_dialogs(timeout: float) -> list[list[int]]:
        def find_elements(*roles: str) -> list[Element]:
            query = ElementQuery(roles, timeout=timeout, pages_only=True)
            return list(map(Element, context.elements.find_elements(query)))

        dialogs = [d for d in find_elements("dialog") if not d.level and d.intersection(region)]
        dialogs = [dialog for dialog in dialogs if not dialog.contains(region)]
        # A modal dialog removes the page from the tree. Behind any other, the tree is exact.
        if dialogs and not any(dialog.modal for dialog in dialogs):
            covered = [e for e in find_elements("label", "button", "link", "cell") if e.covered]
            return [box.bbox for box in lookup.filter_matches(covered)]
        return [dialog.bbox for dialog in dialogs]

    return [
        Box(*bbox) for bbox in query_tree(context, "page dialogs", find_dialogs).get("found", [])
    ]


def explain_hidden(lookup: Lookup, frame: Frame, hidden_parts: list[Box]) -> Miss:
    cause = (
        f"cannot tell: a dialog or menu hides {hidden_parts[0].bbox}, and it may be behind that. "
        "Close it first, or pass box= with a region that is visible"
    )
    return Miss([cause], lookup.region(frame), hidden_parts, "hidden")
