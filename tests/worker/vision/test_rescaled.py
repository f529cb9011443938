"""Features in a window that is drawn at another scale."""

import pytest

from ok_worker.vision.features import zoom
from support.pictures import Screen

ROWS = ["Enable sync", "Option 1", "Option 2"]
ZOOMS = [0.75, 0.8, 1.1, 1.25, 1.5, 1.75, 2]


def settings(scale=1, ticked=(), rows=ROWS, text=None, button="Save", ink="#202020"):
    """Drawn anew at a scale, in a window that keeps its size. `text` is the fonts' own scale."""
    screen, text = Screen((800, 560)), text or scale
    at = lambda *numbers: [round(n * scale) for n in numbers]
    for n, row in enumerate(rows):
        y = 30 + 40 * n * text / scale
        screen.pen.rectangle(at(20, y, 39, y + 19), "white", "#303030", round(2 * scale))
        if row in ticked:
            screen.pen.line(at(25, y + 10, 28, y + 14, 34, y + 5), "#707070", round(2 * scale))
        screen.text(at(48)[0], (y + 9) * scale - 9 * text, row, round(16 * text))
    screen.pen.rectangle(at(200, 200, 295, 231), "#dddddd", ink)
    return screen.text(*at(228, 206), button, round(16 * scale), ink).pixels


@pytest.fixture
def task(offline):
    box = [18, 68, 24, 24]
    return offline(
        (settings(), {"off": box, "save": [198, 198, 100, 36]}),
        (settings(ticked=["Option 1"]), {"on": box}),
    )


@pytest.mark.parametrize("scale", ZOOMS)
def test_each_state_is_found_in_its_own_row_only(task, scale):
    for ticked, state, other in [(["Option 1"], "on", "off"), (["Option 2"], "off", "on")]:
        found = task.see(settings(scale, ticked)).expect_feature(state)
        assert found.center() == pytest.approx((30 * scale, 80 * scale), abs=3)
        assert not task.find_one(other) and task.find_one("save")


@pytest.mark.parametrize("scale", [0.75, 1.25, 2])
def test_lookalikes_stay_apart(task, scale):
    without = settings(scale, ["Option 2"], rows=["Enable sync", "Option 2"], button="Same")
    assert not any(task.see(without).find_one(name) for name in ("on", "off", "save"))
    assert not task.see(settings(scale, ink="#b0b0b0")).find_one("save")  # disabled
    with pytest.raises(Exception, match="did not go away"):
        task.see(settings(scale)).expect_gone("save", 0.2)


def test_larger_fonts_move_a_control_that_keeps_its_size(task):
    assert task.see(settings(text=1.5)).expect_feature("off").center() == pytest.approx(
        (30, 100), abs=2
    )


def test_the_scale_is_worked_out_once(task, monkeypatch):
    tried, real = [], zoom._propose
    monkeypatch.setattr(zoom, "_propose", lambda *given: tried.append(given[2]) or real(*given))
    assert not task.see(settings()).find_one("on") and not task.find_one("on") and tried == []
    assert task.see(settings(2)).find_one("off") and len(tried) == len(zoom.ZOOMS)
    assert task.find_one("save") and set(tried[len(zoom.ZOOMS) :]) <= {1.75, 2}
