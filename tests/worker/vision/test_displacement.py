"""Seeded properties of the checks that tell movement from hover effects."""

import random

import cv2
import numpy as np
import pytest

from ok_worker.box import Box
from ok_worker.vision import displacement

ROW_HEIGHT = 30


def draw_rows(names, background=255, colour=0):
    image = np.full((ROW_HEIGHT * 12, 300, 3), background, np.uint8)
    for index, name in enumerate(names):
        for x, text in ((10, name), (200, "Delete")):
            position = x, index * ROW_HEIGHT + 21
            cv2.putText(
                image, text, position, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (colour,) * 3, 1, cv2.LINE_AA
            )
    return image


def generate_names(generator):
    return [f"Item {number}" for number in generator.sample(range(10, 100), 8)]


def get_name_bounds(index):
    return Box(6, index * ROW_HEIGHT + 4, 90, 22)


@pytest.mark.parametrize("seed", range(20))
def test_a_patch_survives_other_colours_but_not_another_text(seed):
    generator = random.Random(seed)
    names = generate_names(generator)
    patch = displacement.copy_patch(draw_rows(names), get_name_bounds(0))
    background, colour = generator.choice([(230, 0), (40, 255), (200, 60)])
    assert displacement.is_patch_at(draw_rows(names, background, colour), patch)
    for name in names[1:]:
        assert not displacement.is_patch_at(draw_rows([name]), patch), (names[0], name)


@pytest.mark.parametrize("seed", range(20))
def test_only_the_removal_of_the_row_acted_on_keeps_the_order(seed):
    generator = random.Random(seed)
    names, index = generate_names(generator), generator.randrange(1, 6)
    button = Box(194, index * ROW_HEIGHT + 2, 70, 26)
    rows = displacement.copy_row_patches(draw_rows(names), button, get_name_bounds(index))
    assert len(rows) == len(names)

    def is_reordered(new_names):
        return displacement.were_rows_reordered(draw_rows(new_names), rows, index)

    assert not is_reordered(names)
    assert not is_reordered(names[:index] + names[index + 1 :])
    assert is_reordered([*names[1:], names[0]])
    assert is_reordered(names[: index - 1] + names[index:])


@pytest.mark.parametrize("seed", range(10))
def test_a_scroll_is_measured_and_a_highlight_is_none(seed):
    generator = random.Random(seed)
    before, dy = draw_rows(generate_names(generator)), generator.randint(1, 100)
    assert displacement.measure_scroll(before[:200], before[dy : dy + 200]) == -dy
    highlighted = before.copy()
    highlighted[ROW_HEIGHT : 2 * ROW_HEIGHT] //= 2
    assert not displacement.has_scrolled(before, highlighted)
