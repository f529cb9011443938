"""Verbs that act, on targets that the real forms cannot stand for."""

import contextlib

import numpy as np
import pytest

from ok import BaseTask
from ok.test import Harness
from ok_worker.context.answers import Answers
from ok_worker.elements.source import NoAnswer
from ok_worker.errors import ExpectationFailed
from ok_worker.testing.answers import SavedElements


class MenuOnAPage(SavedElements):
    """A tree with a menu that has no window of its own. After both clicks, `then` answers."""

    def __init__(self, harness, then):
        super().__init__(harness.device, harness.executor.frames)
        self._harness, self._then, self._click_count = harness, then, 0
        harness.device.button = self._count_click
        self._items = [
            {"role": "menuitem", "name": name, "bbox": [10, y, 60, 20], "ref": name, "level": 0}
            for name, y in (("File", 10), ("Save", 40))
        ]

    def _count_click(self, name, down):
        self._click_count += not down

    def find_elements(self, query):
        return [item for item in self._items if query.matches_name(item["name"])]

    def get_frame_before(self, seconds):
        return self._harness.executor.frames.current

    def refresh_element(self, element, timeout):
        self._harness.executor.frames.take()  # as the real one does
        if self._click_count == 2:
            return self._then()
        return next(item for item in self._items if item["ref"] == element.ref)


@pytest.fixture
def acting(tmp_path):
    """A harness whose verbs are carried out. As over VNC, its frames list no windows."""
    with contextlib.closing(Harness({}, tmp_path)) as harness:
        harness.executor.answers = Answers()
        harness.set_image(np.full((300, 400, 3), 255, np.uint8))
        yield harness


def test_a_menu_is_not_taken_as_closed_because_the_application_hangs(acting):
    def hang():
        raise NoAnswer

    acting.executor.elements = MenuOnAPage(acting, hang)
    with pytest.raises(ExpectationFailed, match="was not taken") as failure:
        acting.task(BaseTask).choose_menu("File", "Save", time_out=1)
    assert "does not answer" in failure.value.miss.seen[0]


def test_a_menu_whose_item_has_gone_is_closed(acting):
    acting.executor.elements = MenuOnAPage(acting, lambda: None)
    acting.task(BaseTask).choose_menu("File", "Save", time_out=1)


def test_choose_file_fails_as_an_expectation_where_no_windows_are_known(acting):
    with pytest.raises(ExpectationFailed, match="did not appear"):
        acting.task(BaseTask).choose_file("a.txt", time_out=1)
