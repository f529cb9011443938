"""Showing the networks less than the whole frame loses no text."""

import itertools
import random

import cv2
import numpy as np
import pytest

from ok_worker.vision.ocr import collage, networks
from ok_worker.vision.ocr.reader import Reader
from support.pictures import Screen

FONTS = [
    f"/usr/share/fonts/truetype/dejavu/DejaVu{name}.ttf"
    for name in ("Sans", "Serif", "SansMono", "Sans-Bold")
]
WORDS = ["Archive", "Balance", "Continue", "Download", "Export", "folder", "Network", "Refresh"]


@pytest.fixture
def task(offline):
    return offline()


def crowded(seed):
    screen, chance = Screen((1400, 900), "white"), random.Random(seed)
    for x, y in itertools.product((20, 400), range(20, 860, 40)):
        screen.text(x, y, " ".join(chance.sample(WORDS, 4)), 14, "black", FONTS[0])
    return screen


def test_the_rewritten_detector_gives_the_models_own_answer():
    image = np.ascontiguousarray(crowded(1).pixels[:128, :512])
    core, model = networks._load(networks.bundled("det"))
    own = core.compile_model(model, "CPU")([image[None]])[0][0, 0] * 255
    assert own.max() > 200 and np.abs(networks.text_map(image) - own).max() < 25


@pytest.mark.parametrize("seed", range(12))
def test_every_marked_cell_gets_the_answer_for_its_own_pixels(seed, monkeypatch):
    monkeypatch.setattr(collage, "text_map", lambda sheet: sheet[..., 0])
    chance = np.random.default_rng(seed)
    height, width = chance.integers(1, [1200, 2600]) if seed else (1, 1)
    image = chance.integers(1, 255, (height, width, 3), np.uint8)
    mask = np.zeros(image[:: collage.CELL, :: collage.CELL].shape[:2], np.uint8)
    for _ in range(30):
        y, x, tall, wide = chance.integers(0, [*mask.shape, 2**seed // 8 + 2, 2**seed + 2])
        mask[y : y + tall + 1, x : x + wide + 1] = chance.choice([1, 30])
    marked = np.kron(mask, np.ones((collage.CELL,) * 2, np.uint8))[:height, :width] > 0
    assert (collage.text_map_of(image, mask, [0, 0, 0]) == image[..., 0])[marked].all()


def test_faint_large_and_edge_text_is_read_and_small_text_on_a_photograph(task):
    screen = Screen((1920, 1080), "white").text(0, 0, "Corner", 14, "black", FONTS[0])
    screen.text(60, 100, "Disabled", 14, "#dcdcdc", FONTS[0]).text(60, 300, "Big", 150, "black")
    screen.text(60, 700, line := " ".join(WORDS * 2), 22, "black", FONTS[2])
    read = [box.name.replace(" ", "") for box in task.see(screen.pixels).ocr()]
    assert read == ["Corner", "Disabled", "Big", line.replace(" ", "")]
    noise = np.random.default_rng(1).integers(20, 110, (270, 480, 3), np.uint8)
    letters = (
        Screen((1920, 1080), "black").text(900, 500, "Export 25", 12, "white", FONTS[0]).pixels
    )
    assert task.see(cv2.max(cv2.resize(noise, (1920, 1080)), letters)).find_text("Export 25")


@pytest.mark.parametrize(
    "label",
    [
        "Save",
        "Illicit fill",
        "WWW MENU",
        "Show all of the hidden files",
        "WWW MENU and its hidden files",
    ],
)
def test_a_skim_reads_less_and_finds_the_label_wherever_a_whole_reading_does(
    task, label, monkeypatch
):
    screen = crowded(2)
    for row, (font, size) in enumerate(itertools.product(FONTS, (11, 16, 28))):
        screen.text(860, 30 + 70 * row, label, size, "black", font)
        if row % 3 == 1:
            screen.pen.ellipse((836, 30 + 70 * row, 853, 47 + 70 * row), None, "black", 2)
    screen.text(20, 872, f"File    {label}    Help", 13, "black", FONTS[0])
    widths, real = [], networks.Recogniser.read
    noted = lambda self, crops: widths.extend(c.shape[1] for c in crops) or real(self, crops)
    monkeypatch.setattr(networks.Recogniser, "read", noted)
    skimmed, cost = task.see(screen.pixels).find_text(label).candidates, sum(widths)
    task.executor.reader, widths[:] = Reader(), []
    task.ocr()
    assert skimmed == task.find_text(label).candidates and len(skimmed) >= 10
    assert cost < 0.6 * sum(widths)


def test_a_skimmed_frame_that_changes_is_not_answered_from_its_past(task):
    def see(*labels):
        screen = crowded(3)
        for row, label in enumerate(labels):
            screen.text(900, 100 + 300 * row, label, 16, "black", FONTS[0])
        return task.see(screen.pixels)

    assert not see("Saved", "").find_text("Saved").candidates
    assert len(see("Saved", "Saved").find_text("Saved").candidates) == 2
    assert see("Saved as", "Saved").find_text("Saved").y > 300
    assert see("Saved as", "").find_text("Saved") is None
    assert len(task.ocr()) == 43
