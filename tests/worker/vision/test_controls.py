"""A checkbox that is found by pixels is the label's own, or none is found."""

import pytest

from ok import Box
from ok_worker.locators.controls import checkbox_in_pixels
from ok_worker.vision.frame import Frame
from support.pictures import Screen

FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"
LABEL = Box(17, 17, 50, 20, name="Rush")


def found(screen, *others, label=LABEL):
    return checkbox_in_pixels(Frame(screen.pixels, (640, 400)), label, [label, *others])


@pytest.mark.parametrize("word", ["Delete", "Order", "Attach", "Quit", "回收"])
@pytest.mark.parametrize("size", [13, 14, 16])
def test_the_first_letters_of_the_next_label_are_no_checkbox(word, size):
    screen = Screen().text(20, 18, "Rush", size, font=FONT).text(120, 18, word, size, font=FONT)
    assert found(screen, Box(117, 17, 60, 20, name=word)) is None


@pytest.mark.parametrize("other", [Box(117, 17, 110, 20), Box(145, 17, 80, 20)])
def test_the_next_labels_checkbox_is_not_taken(other):
    screen = Screen().text(20, 18, "Rush", 14, font=FONT).checkbox(120, 17, True, "Gift wrap")
    assert found(screen).x == 120
    assert found(screen, other.copy(name="Gift wrap")) is None


def test_a_box_that_all_but_touches_its_label_is_found():
    screen = Screen().text(34, 18, "Rush", 14, font=FONT)
    screen.pen.rectangle((20, 20, 32, 32), "white", "gray")
    assert found(screen, label=Box(17, 17, 56, 20, name="Rush")).contains(Box(26, 26))
