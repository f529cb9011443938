"""Waits, held to what really happened on a screen that follows a seeded script."""

import math
import random
from dataclasses import dataclass

import numpy as np
import pytest

from ok import Box, ExpectationFailed
from ok_worker.context.trace import Trace
from ok_worker.devices.device import Capture
from ok_worker.devices.images import ImageDevice
from support.pictures import Screen

BLANK, ICON = Screen().pixels, Screen().icon(50, 50).pixels
SLACK = 0.07  # one turn of the wait's loop


@dataclass
class Script:
    """A dot that appears, slides to the right until it rests, and vanishes."""

    appears: float
    rests: float
    vanishes: float

    def place(self, now):
        if self.appears <= now < self.vanishes:
            return round(400 * (min(now, self.rests) - self.appears))
        return None


class ScriptedDevice(ImageDevice):
    def __init__(self, script, executor):
        super().__init__(executor.clock.now, executor.rest)
        self.script, self.began = script, executor.clock.now()

    def capture(self):
        pixels = np.zeros((2, 2000, 3), np.uint8)
        if (x := self.script.place(self._now() - self.began)) is not None:
            pixels[0, x] = 255
        return Capture(pixels, (2000, 2))

    def wait_for_change(self, seconds, region):
        self._sleep(seconds)
        return True


@pytest.mark.parametrize("seed", range(4))
def test_a_wait_never_gives_up_early_or_misses_what_rested_and_reports_true_times(offline, seed):
    chance, task, steps = random.Random(seed), offline(), []
    executor, clock = task.executor, task.executor.clock
    executor.activity.trace = Trace(steps.append)
    for _ in range(150):
        time_out = chance.choice([0.05, 0.3, 1, 1.01, 2.5, chance.uniform(0.1, 4)])
        settle = chance.choice([-1, -1, 0, 0.2, 1.5])
        appears = chance.choice([0, time_out - 0.001, chance.uniform(0, 1.3 * time_out)])
        rests = appears + chance.choice([0, chance.uniform(0, 1)])
        script = Script(appears, rests, rests + chance.choice([99, 99, chance.uniform(0, 2)]))
        cost = chance.choice([0, 0, 0.02, 1.2])  # of one look, such as a first reading of text
        device = ScriptedDevice(script, executor)
        executor._device = lambda device=device: device
        executor.frames.note_input()

        def look(cost=cost):
            found = np.flatnonzero(task.frame[0, :, 0])
            clock.sleep(cost)
            return len(found) and Box(int(found[0]), 0)

        found = task.wait_until(look, time_out=time_out, settle_time=settle)
        took, case = clock.now() - device.began, (time_out, settle, cost, script, found)
        turn = SLACK + cost
        assert steps[-1]["seconds"] == pytest.approx(took, abs=1e-3), case
        assert steps[-1]["ok"] == bool(found), case
        assert took <= time_out + max(settle, 0.1) + 3 * turn, case
        if not found:
            assert took >= time_out - 1e-4, case
            needs = rests + max(settle, 0.1) + 3 * turn
            assert appears > time_out or script.vanishes < needs, case
            continue
        assert took >= appears + max(settle, 0) - 1e-4, case
        assert script.vanishes > appears + max(settle, 0) - 1e-4, case
        if settle < 0 and rests + 0.1 + turn < time_out and rests - appears > 2 * turn:
            assert math.isclose(found.x, script.place(rests), abs_tol=2), case


def test_a_short_wait_returns_what_is_there(offline):
    task = offline().see(Screen().text(20, 20, "sqrt").pixels)
    assert task.wait_until(lambda: Box(1, 1, 9, 9), time_out=1) == Box(1, 1, 9, 9)
    task.click(5, 5)
    assert task.expect_text("sqrt", time_out=0.5)


def test_settle_time_holds_on_pictures(offline):
    task = offline((ICON, {"icon": [47, 47, 30, 30]}))
    assert task.see(ICON, BLANK).wait_feature("icon", time_out=1) and task.find_one("icon")
    assert task.see(ICON, BLANK).wait_feature("icon", time_out=1, settle_time=0.5) is None
    began = task.executor.clock.now()
    assert task.see(ICON).wait_feature("icon", time_out=1, settle_time=2)
    assert task.executor.clock.now() - began == pytest.approx(2, abs=SLACK)


def test_wait_still_says_where_the_screen_moves(offline):
    task = offline().see(*[BLANK, ICON] * 50)
    with pytest.raises(ExpectationFailed) as failure:
        task.wait_still(box="top", time_out=1, raise_if_not_found=True)
    assert "keeps changing at [50, 50, 24, 24]" in failure.value.miss.seen[0]


@pytest.mark.parametrize(
    "hovered",
    [{"fill": "#7fb2f0"}, {"fill": "#1c5fd0", "ink": "white"}],
    ids=["tinted", "inverted"],
)
def test_a_button_in_its_hover_colour_is_not_gone(offline, hovered):
    task = offline((Screen().button(40, 40).pixels, {"save": [38, 38, 100, 36]}))
    lit = Screen().button(40, 40, **hovered).pixels
    task.see(lit).click(60, 50)
    with pytest.raises(ExpectationFailed) as failure:
        task.expect_gone("save")
    assert "other colours" in failure.value.miss.seen[0] and not task.find_one("save")
    assert task.see(Screen().button(40, 40, "Undo", **hovered).pixels).expect_gone("save")
    assert task.see(BLANK).expect_gone("save")


def test_the_other_state_of_a_checkbox_under_the_pointer_is_gone(offline):
    ticked, empty = (Screen().checkbox(40, 40, state).pixels for state in (True, False))
    for before, after in [(ticked, empty), (empty, ticked)]:
        task = offline((before, {"state": [38, 38, 24, 24]})).see(before)
        task.click(task.expect_feature("state"))
        assert task.see(after).expect_gone("state")


def test_input_aimed_at_a_feature_in_two_places_raises(offline):
    task = offline((ICON, {"icon": [47, 47, 30, 30]})).see(
        Screen().icon(50, 50).icon(50, 150).pixels
    )
    with pytest.raises(ExpectationFailed, match='"icon" is in 2 places'):
        task.click(task.expect_feature("icon", box="full_screen"))
    assert task.click(task.expect_feature("icon")) and len(task.sent) == 1
