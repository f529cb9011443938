"""The xa11y source, against stand-ins that behave as xa11y does on UI Automation."""

import time
from types import SimpleNamespace

import pytest
import xa11y

from ok_worker.elements.source import ElementQuery, NoAnswer
from ok_worker.elements.xa11y_source import Xa11y


class FakeElement:
    enabled = visible = True
    focused = modal = minimized = selected = False
    stable_id = value = checked = None
    delay_s = 0

    def __init__(self, role, name="", *children, bounds=(0, 0, 400, 300), **attributes):
        self.role, self.name, self.raw, self.child_list, self._parent = (
            role,
            name,
            {},
            list(children),
            None,
        )
        self.bounds = SimpleNamespace(
            **dict(zip(("x", "y", "width", "height"), bounds, strict=True))
        )
        vars(self).update(attributes)
        for child in children:
            child._parent = self

    def parent(self):
        return self._parent

    def children(self):
        time.sleep(self.delay_s)
        return self.child_list


@pytest.fixture
def publish_window(monkeypatch):
    def publish_window(*children):
        application = FakeElement(
            "application", "", window := FakeElement("window", "Form", *children)
        )
        monkeypatch.setattr(xa11y, "App", SimpleNamespace(list=lambda: [application]))
        return window

    return publish_window


@pytest.mark.parametrize("names", [["Town", "Street"], ["", ""]], ids=["named", "unnamed"])
def test_a_reference_never_names_another_element_after_an_insertion(publish_window, names):
    window = publish_window(
        *(FakeElement("text_field", name, value=str(i)) for i, name in enumerate(names))
    )
    source = Xa11y()
    ref = source.find_nodes(ElementQuery(["textbox"]))[1].ref
    window.child_list.insert(0, FakeElement("text_field", value="inserted"))
    values = [node.value for node in source.find_nodes(ElementQuery(["textbox"], ref=ref))]
    assert values == (["1"] if names[1] else [])


@pytest.mark.parametrize("children", [[], [FakeElement("check_box", "Rush", checked="off")]])
def test_a_query_that_timed_out_is_neither_absent_nor_unchecked(publish_window, children):
    publish_window(FakeElement("group", "", *children, delay_s=2))
    with pytest.raises(NoAnswer):
        Xa11y().find_nodes(ElementQuery(["checkbox"]))


def test_a_window_with_no_children_is_busy(publish_window):
    publish_window()
    with pytest.raises(NoAnswer):
        Xa11y().find_nodes(ElementQuery(["button"]))


def test_a_platform_error_is_not_a_missing_tree(publish_window):
    def raise_error():
        raise xa11y.PlatformError("RPC_E_CALL_REJECTED")

    publish_window(FakeElement("button", "Save")).children = raise_error
    with pytest.raises(NoAnswer):
        Xa11y().find_nodes(ElementQuery(["button"]))


def test_an_item_outside_its_pane_is_out_of_view(publish_window):
    items = [FakeElement("list_item", str(y), bounds=(0, y, 100, 20)) for y in (10, 150)]
    publish_window(FakeElement("list", "", *items, bounds=(0, 0, 100, 100)))
    source = Xa11y()
    nodes = source.find_nodes(ElementQuery(["option"]))
    assert [source.find_obstacle(node, 5) for node in nodes] == [None, "it is scrolled out of view"]
