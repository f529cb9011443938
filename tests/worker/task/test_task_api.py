"""The rest of the task API, on pictures."""

import ast
import contextlib
import inspect
import re
import textwrap
import time

import numpy as np
import pytest

import ok
from ok import BaseTask, Box, CannotFindException, WaitFailedException
from ok.test import Harness, TaskTestCase
from support.pictures import Screen

BLANK, ICON = Screen().pixels, Screen().icon(50, 50).text(200, 50, "Next").pixels
RED = {"r": (180, 255), "g": (0, 60), "b": (0, 60)}


@pytest.fixture
def task(offline):
    return offline((ICON, {"icon": [47, 47, 30, 30]})).see(ICON)


def places(task):
    return [step.get("at") for step in task.sent]


def public_functions():
    for owner in (BaseTask, ok.TriggerTask, Box, ok.Logger):
        for name, member in inspect.getmembers(owner):
            member = member.fget if isinstance(member, property) else member
            if inspect.isfunction(member) and not name.startswith("_"):
                yield member
    yield from (value for name in ok.__all__ if inspect.isfunction(value := getattr(ok, name)))


def test_every_public_function_is_documented_and_uses_each_parameter():
    for function in public_functions():
        assert function.__doc__, function
        (definition,) = ast.parse(
            textwrap.dedent(inspect.getsource(function)).replace("\n    @", "\n@")
        ).body
        used = {
            node.id
            for statement in definition.body
            for node in ast.walk(statement)
            if isinstance(node, ast.Name)
        }
        unused = inspect.signature(function).parameters.keys() - used - {"self"}
        for_qt = {"tray", "show_tab", "enable_blur"}
        unused -= for_qt | {"lib"}  # every OCR library is the one engine
        assert not unused or function.__name__ == "validate_config", function


def test_the_places_that_ok_script_programs_import_from():
    from ok.feature.Box import Box as box
    from ok.task.exceptions import WaitFailedException as failed
    from ok.task.task import BaseTask as base
    from ok.test.TaskTestCase import TaskTestCase as case
    from ok.util.color import mask_white
    from ok.util.logger import Logger

    assert (box, failed, base, case, mask_white, Logger) == (
        Box,
        WaitFailedException,
        BaseTask,
        TaskTestCase,
        ok.mask_white,
        ok.Logger,
    )


def test_boxes():
    a, b, c = (
        Box(10, 20, 31, 41, 0.9, "a"),
        Box(100, 25, 30, 40, 0.95, "b"),
        Box(12, 100, 30, 40, 0.5, "c"),
    )
    assert (Box(1.6, 2.4, 3.6, 0).bbox, Box(1, 2, to_x=10, to_y=20).bbox) == (
        [2, 2, 4, 1],
        [1, 2, 9, 18],
    )
    assert (a.center(), a.area(), a.copy(1, 2, 3, 4).bbox, a.scale(2).bbox) == (
        (26, 40),
        1271,
        [11, 22, 34, 45],
        [0, 0, 62, 82],
    )
    assert (a.closest_distance(b), round(a.center_distance(b))) == (59, 89)
    assert [a.find_closest_box(way, [a, b, c]) for way in ("up", "down", "right", "all")] == [
        None,
        c,
        b,
        c,
    ]
    assert a.find_closest_box("all", [b, c], lambda box: box.name == "b") == b
    assert ok.sort_boxes([c, b, a]) == [a, b, c] and ok.find_highest_confidence_box([a, b, c]) == b
    assert ok.find_box_by_name([a, b, c], ["c", "b"]) == c and ok.find_boxes_by_name(
        [a, b, c], re.compile("[bc]")
    ) == [b, c]
    assert ok.get_bounding_box([a, b]).bbox == [10, 20, 120, 45] and ok.average_width([a, b]) == 30
    assert ok.find_boxes_within_boundary([c, b, a], Box(0, 0, 50, 200)) == [a, c]
    assert ok.relative_box(1000, 500, 0.1, 0.2, 0.5, 0.6).bbox == [100, 100, 400, 200]
    assert ok.crop_image(BLANK, a).shape == (41, 31, 3)
    with pytest.raises(ValueError, match="cannot be"):
        Box(1, 2, -3, 4)


def test_screen_relative_boxes_and_named_regions(task, offline):
    assert (
        task.width,
        task.screen_height,
        task.width_of_screen(0.25),
        task.height_of_screen(0.5),
    ) == (640, 400, 160, 200)
    assert (
        task.box_of_screen(0.5, 0.25, 0.75, 1).bbox
        == task.box_of_screen(0.5, 0.25, width=0.25, height=0.75).bbox
        == [320, 100, 160, 300]
    )
    assert (
        task.get_box_by_name("bottom_right").bbox == [320, 200, 320, 200]
        and task.get_box_by_name("icon").x == 47
    )
    assert task.box_of_screen_scaled(1280, 720, 1180, 20, to_x=1260, to_y=60).bbox == [
        590,
        10,
        40,
        20,
    ]
    assert task.box_in_horizontal_center(Box(300, 0, 44, 9)) and not task.out_of_ratio()
    wide = offline(config={"supported_resolution": {"ratio": "16:9"}}).see(
        Screen((2100, 900)).pixels
    )
    assert wide.out_of_ratio()
    (
        wide.scroll_relative(0.5, 0.5, 1),
        wide.click_relative(0.5, 0.5),
        wide.click_relative(0.5, 0.5, hcenter=True),
    )
    assert [step["at"][0] for step in wide.sent] == [1050, 800, 1050]
    assert [
        wide.box_of_screen(0.45, 0, 0.5, 0.1, hcenter=centred).x for centred in (False, True)
    ] == [720, 970]


def test_every_way_to_say_where_to_click(task):
    box = Box(10, 10, 20, 20)
    task.click()
    (
        task.click(box),
        task.click([box]),
        task.click(12, 34),
        task.click(0.5, 0.25),
        task.click_relative(1, 1),
    )
    task.click_box(box, 0.25, 0.75), task.click_box("icon"), task.click(1, 1, move=False)
    assert places(task) == [
        [320, 200],
        [20, 20],
        [20, 20],
        [12, 34],
        [320, 100],
        [639, 399],
        [15, 25],
        [62, 62],
        [1, 1],
    ]
    assert task.click_box(None) is False and task.click_box_if_name_match([box], "other") is None
    with pytest.raises(CannotFindException, match="nothing to click"):
        task.click(None)
    with pytest.raises(TypeError, match="expect_text"):
        task.click("Next")
    assert len(task.sent) == 9


def test_the_other_input_methods(task):
    task.middle_click(5, 6), task.middle_click_relative(0.5, 0.5), task.double_click(7, 8)
    task.move_relative(0.25, 0.25), task.mouse_down(key="right"), task.mouse_up(key="right")
    task.scroll_relative(0.5, 0.5, -3), task.swipe_relative(0, 0, 0.5, 0.5)
    (
        task.send_key("Page_Up"),
        task.send_key(1),
        task.send_key("ctrl++"),
        task.back(),
        task.send_key_down("W"),
        task.input_text("hi"),
    )
    assert [" ".join(map(str, step.values())) for step in task.sent] == [
        "click [5, 6] middle", "click [320, 200] middle", "double_click [7, 8] left",
        "move [160, 100]", "mouse_down right", "mouse_up right",
        "scroll [320, 200] -3", "swipe [0, 0] [320, 200]",
        "key pageup", "key 1", "key ctrl++", "key esc", "key_down w", "type hi",
    ]  # fmt: skip
    with pytest.raises(ValueError, match="Did you mean 'pageup'"):
        task.send_key("pagup")
    with pytest.raises(ValueError, match="Unknown mouse button"):
        task.click(1, 1, key="fourth")


def test_interval_skips_what_comes_too_soon(task):
    assert [task.send_key("a", interval=1), task.click(2, 2, interval=1)] == [True, False]
    task.sleep(1)
    assert task.click(2, 2, interval=1) and len(task.sent) == 2


def test_waits_that_click(task):
    task.see(BLANK, BLANK, ICON)
    assert task.wait_click_feature(
        "icon", relative_x=0, relative_y=0, post_action=lambda: task.send_key("a")
    )
    assert task.wait_click_ocr(match="Next", recheck_time=1)[0].name == "Next"
    task.wait_click_box(lambda: task.find_one("icon"))
    assert places(task)[:3] == [None, None, [47, 47]] and places(task)[4] == [62, 62]
    task.see(BLANK)
    assert task.wait_feature("icon") is None and task.wait_click_ocr(match="Next") is None
    with pytest.raises(WaitFailedException):
        task.wait_click_feature("icon")


def test_wait_until_and_wait_still(task):
    calls = []
    assert (
        task.wait_until(
            lambda: len(calls) > 4 and "done",
            pre_action=lambda: calls.append("pre"),
            post_action=lambda: calls.append("post"),
        )
        == "done"
    )
    assert calls == ["pre", "post", "pre", "post", "pre"]
    with pytest.raises(WaitFailedException, match="the condition did not become true within 3 s"):
        task.wait_until(lambda: False, time_out=3, raise_if_not_found=True)
    flicker = [BLANK, ICON] * 100
    assert task.see(*flicker).wait_still(time_out=2) is False
    assert task.see(*flicker).wait_still(box="bottom", time_out=2) is True


def test_a_pass_close_to_the_threshold_is_noted(task):
    task.see(
        np.clip(ICON + np.random.default_rng(0).normal(0, 12, ICON.shape), 0, 255).astype(np.uint8)
    )
    score = task.find_one("icon").confidence
    assert task.executor.activity.notes == []
    task.find_one("icon", threshold=score - 0.001)
    assert "Narrow pass at test_task_api.py" in task.executor.activity.notes[0]


def test_colour(task):
    screen = Screen()
    screen.pen.rectangle((100, 100, 199, 109), "#e01010")
    screen.pen.line((320, 100, 360, 140), "#e01010", 3)
    assert task.see(screen.pixels).calculate_color_percentage(RED, Box(100, 100, 200, 10)) == 0.5
    assert [
        b.bbox for b in ok.find_color_rectangles(task.frame, RED, 5, 5, box=Box(50, 50, 400, 200))
    ] == [[100, 100, 100, 10]]
    assert ok.find_color_rectangles(task.frame, RED, 5, 5, max_width=50) == []
    with pytest.raises(ValueError, match="colour range is like"):
        task.calculate_color_percentage({"red": 1}, "top")


def test_info_notifications_and_screenshots(task):
    told = []
    task.executor.on_notification = lambda sent: told.append((sent.title, sent.text, sent.error))
    (
        task.info_incr("n"),
        task.info_add("n", 2),
        task.info_add_to_list("l", 1),
        task.info_add_to_list("l", [2, 3]),
    )
    assert (task.info, task.info_get("x", 0)) == ({"n": 3, "l": [1, 2, 3]}, 0)
    task.log_error("bad", ValueError(), notify=True, images=[BLANK], screenshot=True)
    task.notification("fine", "Title")
    assert told == [("BaseTask", "bad", True), ("Title", "fine", False)]
    task.draw_boxes("seen", Box(100, 100, 9, 9), debug=False)
    path = task.screenshot("../a/b:c", show_box=True)
    task.executor.screenshots.finish()
    assert (
        path.is_relative_to(task.artifact_directory)
        and len(list(task.artifact_directory.rglob("*.png"))) == 3
    )
    assert task.see(path).frame[98, 104].tolist() == [0, 0, 255]


def test_sleep_check_is_called_during_a_sleep(task):
    calls = []
    task.sleep_check_interval, task.sleep_check = 0.4, lambda: calls.append(task.sleep(0))
    task.sleep(1)
    assert len(calls) == 3


class Greeter(BaseTask):
    default_config = {"Name": "world"}

    def __init__(self):
        super().__init__()

    def run(self):
        self.click(self.expect_text("Next"))
        self.input_text(self.config["Name"])
        self.info_set("greeted", True)
        return "greeted"


class TestWithTheBaseClass(TaskTestCase):
    task_class = Greeter
    config = {"onetime_tasks": [[__name__, "Greeter"]]}

    def setUp(self):
        self.set_image(ICON)

    def test_input_is_recorded(self):
        self.assertEqual(self.task.run_task_by_class(Greeter), "greeted")
        self.assertEqual([step["action"] for step in self.inputs], ["click", "type"])
        self.assertEqual((self.inputs[1]["text"], self.task.info), ("world", {"greeted": True}))


def test_the_pytest_fixture(ok_harness):
    ok_harness.set_image(ICON)
    ok_harness.task(Greeter, {"Name": "you"}).run()
    assert ok_harness.inputs[1] == {"action": "type", "text": "you"}


def test_the_far_corner_of_a_box_is_its_last_pixel(task):
    task.click_box(Box(10, 10, 20, 20), 1, 1)
    assert task.sent[-1]["at"] == [29, 29]


def test_a_task_may_use_any_private_name_and_assign_its_own_state(task):
    assert [name for name in dir(ok.TriggerTask) if re.match("_(?!_)", name)] == [
        "_app",
        "_enabled",
        "_executor",
    ]  # ok-script's
    assert [name for name in vars(task) if name.startswith("_")] == ["_enabled"]
    task._executor = task._app = "mine"
    task.sleep(5)
    assert task.running and task.start_time == pytest.approx(time.time() - 5, abs=1)
    task.start_time, task.running = 7, "mine"
    assert (task.start_time, task.running) == (7, "mine")


def test_check_interval_is_true_once_in_each_interval(task):
    assert [task.check_interval(2), task.check_interval(2), task.check_interval(0)] == [
        True,
        False,
        True,
    ]
    first = task.last_click_time
    task.sleep(2.1)
    assert task.check_interval(2) and task.last_click_time == pytest.approx(first + 2.1)


def test_reset_scene_makes_the_next_lookup_capture(task):
    task.see(ICON, BLANK)
    assert task.find_one("icon") and task.find_one("icon")
    task.reset_scene()
    assert task.find_one("icon") is None and task.screen_width == 640


def test_keys_are_validated_held_and_released(task):
    assert task.validate_key("Ctrl+Return") == "ctrl+enter"
    with pytest.raises(ValueError, match="enter"):
        task.validate_key("entr")
    task.send_key_down("a"), task.send_key_up("a")
    assert [(step["action"], step["keys"]) for step in task.sent] == [
        ("key_down", "a"),
        ("key_up", "a"),
    ]


def test_marks_and_values_are_cleared_and_a_warning_is_logged(task, caplog):
    task.draw_boxes("mark", [Box(1, 2, 3, 4)], debug=False), task.info_set("rows", 3)
    assert task.executor.activity.marks and task.info_get("rows") == 3
    task.clear_box(), task.info_clear()
    assert (task.executor.activity.marks, task.info) == ([], {})
    task.log_warning(task.tr("odd"))
    assert [(r.levelname, "odd" in r.message) for r in caplog.records][-1] == ("WARNING", True)


def test_exit_is_set_once_the_run_is_cancelled(task):
    assert not task.exit_is_set()
    task.executor.control.cancelled.set()
    assert task.exit_is_set()
    with pytest.raises(ok.TaskDisabledException):
        task.sleep(1)


def test_boxes_are_filtered_and_ordered(task):
    left, right, low = (
        Box(10, 10, 20, 20, name="a"),
        Box(400, 15, 20, 20, name="b"),
        Box(0, 300, 9, 9, name="a"),
    )
    boxes = [left, right, low]
    assert task.find_boxes(boxes, "a") == [left, low]
    assert task.find_boxes(boxes, "a", "top") == Box(0, 0, 50, 50).in_boundary(boxes) == [left]
    assert ok.box_intersect(left, right) and not ok.box_intersect(left, low)
    assert ok.compare_boxes(left, right) < 0 < ok.compare_boxes(low, right)
    assert left.relative_with_variance(0.25, 1) == (15, 30)


def test_colour_helpers():
    black = np.zeros((4, 4, 3), np.uint8)
    dotted = black.copy()
    dotted[1, 2] = 0, 0, 200
    assert ok.is_pure_black(black) and not ok.is_pure_black(dotted)
    assert [bound.tolist() for bound in ok.color_range_to_bound(RED)] == [
        [0, 0, 180],
        [60, 60, 255],
    ]
    mask, count = ok.get_mask_in_color_range(dotted, RED)
    assert (mask[1, 2], count) == (255, 1)


def test_a_trigger_is_switched_on_and_off(offline):
    with contextlib.closing(Harness({}, offline.root)) as harness:
        trigger = harness.task(ok.TriggerTask)
        trigger.enable()
        assert trigger.enabled and trigger.should_trigger()
        trigger.disable()
        assert not trigger.enabled
        trigger.default_config["N"] = 4
        trigger.load_config()
        assert trigger.config["N"] == 4
