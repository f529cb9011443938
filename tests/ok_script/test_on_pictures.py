"""What applications written for ok-script rely on, as far as pictures can show it."""

import json
import re
import threading
import unittest

import cv2
import numpy as np
import pytest

import ok
from ok import BaseScene, BaseTask, Box, Config, ConfigOption, FindFeature, TemplateError, og
from ok.device.intercation import INPUT, MOUSEINPUT, PostMessageInteraction
from ok.feature.Feature import Feature
from ok.feature.FeatureSet import FeatureSet
from ok.gui.common.config import Language
from ok.test import Harness
from ok.test.TaskTestCase import TaskTestCase
from ok.util.file import clear_folder, get_relative_path
from support.desktop import WINDOWS, until
from support.pictures import Screen, write_catalogue, write_coco

WIDE = {"supported_resolution": {"ratio": "16:9"}}
CHINESE = "/usr/share/fonts/truetype/wqy/wqy-microhei.ttc"
ICON = Screen().icon(100, 100).pixels


def blank(width=640, height=400):
    return np.zeros((height, width, 3), np.uint8)


class Shared:
    def __init__(self, exit_event):
        self.exit_event = exit_event


class Remembering(BaseScene):
    answer = None

    def reset(self):
        self.answer = None


def test_global_options_exist_before_any_task_and_are_one_dict(offline):
    keys = ConfigOption("Keys", {"Jump": "space"}, validator=lambda k, v: (v != "x", "not x"))
    context = offline(config={"global_configs": [keys]}).executor

    class Early(BaseTask):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.keys = self.get_global_config("Keys")

    task = Early(executor=context, app=context.app)
    assert task.keys is task.get_global_config(keys) is context.global_config.get_config("Jump")
    with pytest.raises(ValueError, match="not x"):
        task.keys["Jump"] = "x"
    with pytest.raises(LookupError, match="no global options 'Kees'"):
        task.get_global_config("Kees")
    assert task.get_global_config(ok.create_basic_options())["Trigger Interval"] == 1


def test_og_has_the_application_and_its_own_object(offline):
    config = {"my_app": [__name__, "Shared"], "debug": True, "mine": 3}
    task = offline(config=config)
    assert og.executor is task.executor and og.app is task._app and og.app.debug
    assert og.config["mine"] == 3 and og.my_app.exit_event is og.exit_event and not og.use_dml
    assert og.device_manager.interaction and not (task.is_adb() or task.is_browser() or task.hwnd)
    assert get_relative_path("a", "b") == str(offline.root / "a/b")
    (offline.root / "a/b").mkdir(parents=True)
    clear_folder(get_relative_path("a"))
    assert list((offline.root / "a").iterdir()) == []
    assert (ok.safe_get([1], 0), ok.safe_get([1], 1, "none")) == (1, "none")
    assert type("Mixed", (BaseTask, FindFeature), {}) and ok.Icon.GAME != ok.Icon.PEOPLE
    assert INPUT(0, MOUSEINPUT(1, 2)).mi.dy == 2 and ok.is_admin() in (True, False)


def test_a_config_saves_itself_and_drops_what_is_wrong(tmp_path, monkeypatch):
    monkeypatch.setattr(Config, "config_folder", str(tmp_path))
    path = tmp_path / "mine.json"
    path.write_text(json.dumps({"a": "text", "b": 13, "c": 5, "gone": 1}))
    make = lambda: Config("mine", dict.fromkeys("abcd", 0), validator=lambda k, v: (v != 13, ""))
    config = make()
    assert config == json.loads(path.read_text()) == {"a": 0, "b": 0, "c": 5, "d": 0}
    config["a"], config["b"] = 2, 13
    assert make() == {"a": 2, "b": 0, "c": 5, "d": 0}
    path.write_text("{oops")
    assert make()["a"] == 0 and (tmp_path / "mine.json.damaged").read_text() == "{oops"


@pytest.mark.parametrize(
    "drop",
    [
        lambda task: task.click(1, 1),
        lambda task: task.sleep(0.1),
        lambda task: task.next_frame(),
        lambda task: task.reset_scene(),
        lambda task: task.executor.reset_scene(),
    ],
)
def test_the_scene_is_reset_whenever_the_frame_is_dropped(offline, drop):
    task = offline(config={"scene": [__name__, "Remembering"]}).see(blank())
    assert task.frame is not None and task.scene is task.executor.scene
    task.scene.answer = "old"
    assert task.width and task.scene.answer == "old"
    drop(task)
    assert task.scene.answer is None


def test_each_poll_of_a_wait_resets_the_scene(offline):
    task, answers = offline(config={"scene": [__name__, "Remembering"]}), iter("nny")

    def cached():
        task.scene.answer = task.scene.answer or next(answers)
        return task.scene.answer == "y"

    assert task.wait_until(cached, 1)


def test_every_way_to_click_a_box_ends_in_an_overridden_click(offline):
    class Slow(BaseTask):
        def click(self, x=-1, y=-1, move_back=False, name=None, interval=-1, move=True, down_time=0, after_sleep=0, key="left"):  # fmt: skip
            return super().click(x, y, down_time=0.3, after_sleep=after_sleep, key=key)

    screen = Screen().icon(100, 100).text(200, 200, "Hello").pixels
    plain = offline((screen, {"play": [98, 98, 28, 28]})).see(screen)
    task = Slow(plain.executor)
    task.click_box(Box(1, 1, 9, 9))
    task.click_relative(0.5, 0.5)
    assert task.wait_click_feature("play") and task.wait_click_ocr(match="Hello")
    assert task.wait_click_box(lambda: Box(5, 5, 9, 9))
    assert [each.get("held") for each in plain.sent] == [0.3] * 5


def test_an_empty_list_is_not_clicked_and_leaves_a_note(offline):
    task = offline().see(blank())
    assert task.click([]) is False and task.sent == []
    assert "empty list" in task.executor.activity.notes[0]


def test_sleep_check_comes_once_an_interval_across_sleeps_on_a_new_frame(offline):
    task, seen = offline().see(*(blank() + n for n in range(9))), []
    task.sleep_check_interval, task.sleep_check = 1, lambda: seen.append(int(task.frame[0, 0, 0]))
    for _ in range(50):
        task.sleep(0.099)
    assert seen == [0, 1, 2, 3, 4]
    task.in_sleep_check = True
    task.sleep(5)
    assert len(seen) == 5


def test_boxes_and_features_follow_the_edge_that_their_corner_is_nearer(offline):
    shot = Screen((1280, 720)).button(600, 100).pixels  # its centre is past the middle
    task = offline((shot, {"save": [600, 100, 96, 32]}), config=WIDE).see(blank(3440, 1440))
    assert task.get_box_by_name("save").x == 1200
    assert task.box_of_screen(0.4, 0, 1, 1).x == 1024
    assert task.box_of_screen(0.6, 0, 1, 1).right == 3440
    assert task.get_box_by_name("right").bbox == [1280, 0, 1280, 1440]


def test_the_configs_settle_time_is_the_default_of_waits_and_not_of_expectations(offline):
    task = offline((ICON, {"play": [98, 98, 28, 28]}), config={"wait_until_settle_time": 2})
    now = task.see(ICON).executor.clock.now
    assert task.expect_feature("play") and now() < 0.5
    assert task.wait_feature("play") and 2 <= now() < 3


def test_texts_and_readings_are_translated(offline):
    write_catalogue(offline.root, "zh_CN", "ok", {"Daily": "日常"})
    write_catalogue(offline.root, "zh_CN", "ocr", {"StartGame": "开始", r"Level\d": r"Stage ?\d"})
    task = offline().see(Screen().text(40, 40, "Start Game").text(40, 140, "Stage 4").pixels)
    assert [task.tr(text) for text in ("Daily", "Other", "")] == ["日常", "Other", ""]
    assert og.app.tr("Daily") == "日常" and og.app.locale.name() == "zh_CN"
    assert [box.name for box in task.ocr(match="开始", lib="background")] == ["开始"]
    assert task.ocr(match=re.compile(r"Level\d")) and not task.ocr(match="Start Game")
    assert task.ocr(match=["시작", "开始"])  # one text in several languages
    corners, (text, score) = task.executor.ocr_lib("any").ocr(task.frame)[0][0]
    assert len(corners) == 4 and text.startswith("St") and score > 0.8


@pytest.mark.skipif(WINDOWS, reason="needs fonts-wqy-microhei")
@pytest.mark.parametrize(("language", "found"), [("zh_HK", True), ("zh_CN", False)])
def test_traditional_text_is_simplified_in_a_traditional_locale(offline, language, found):
    task = offline(config={"ocr": {"auto_simplify": True}, "locale": language})
    task.see(Screen().text(40, 40, "開始戰鬥", 28, font=CHINESE).pixels)
    assert bool(task.ocr(match=re.compile("开始战斗"))) == found


def test_a_flat_feature_is_compared_by_colour_at_its_place_only(offline):
    flat, shot = [300, 200, 20, 20], Screen().pixels
    task = offline((shot, {"flat": flat}), export=False)
    assert task.see(shot).find_one("flat").bbox == flat
    assert not task.see(shot - 30).find_one("flat") and task.find_one("flat", threshold=0.8)
    assert not task.see(shot - 90).find_one("flat", threshold=0.8)
    with pytest.raises(TemplateError, match="one flat colour"):
        task.find_one("flat", box="full_screen")


def test_features_of_another_tools_making(offline):
    path = offline.root / "assets/coco_annotations.json"
    document = write_coco(path, (ICON, {"box_play": [98, 98, 28, 28]}))
    document["images"][0] |= {"width": 1920, "height": 1080}  # the picture's own size counts
    path.write_text(json.dumps(document))
    task = offline().see(ICON)
    assert task.find_one("box_play").x == 98 and task.get_feature_by_name("absent") is None

    alone = FeatureSet(False, str(path), 0.002, 0.002, default_threshold=0.8)
    assert alone.find_one_feature(ICON, "box_play")[0].x == alone.feature_dict["box_play"].x == 98
    alone.feature_dict["mine"] = Feature(ICON[98:126, 98:126], 98, 98)
    assert alone.find_feature(ICON, "mine")[0].name == "mine"
    with pytest.raises(cv2.error):
        alone.find_one_feature(ICON, "mine", box=Box(0, 0, 9, 9))


def test_colours_sorting_logs_and_key_names(offline):
    picture, white = blank(), dict.fromkeys("rgb", (250, 255))
    picture[10:20, 10:30] = picture[10:20, 50:70] = picture[50:60, 30:50] = 255
    found = ok.find_color_rectangles(picture, white, 5, 5)
    assert [(box.x, box.y) for box in found] == [(30, 50), (50, 10), (10, 10)]
    assert ok.sort_boxes(found) is found and found[0].x == 10
    task, half = offline().see(picture), Box(10, 10, 20, 20)
    assert task.calculate_color_percentage(white, half) == half.confidence == 0.5
    assert task.calculate_color_percentage(white, Box(700, 0, 9, 9)) == 0
    task.log_info("a"), task.log_warning("b"), task.log_error("c"), task.info_set("Mine", 1)
    assert task.info == {"Log": "a", "Warning": "b", "Error": "c", "Mine": 1}
    assert (task.validate_key("cmd_l"), task.validate_key("cmd_r")) == ("win", "rwin")


def test_the_handler_calls_in_order_of_time_until_the_exit(offline, monkeypatch):
    task, calls, errors = offline(), [], []
    monkeypatch.setattr(threading, "excepthook", errors.append)
    task.handler.post(lambda: calls.append(threading.current_thread()), 0.1)
    task.handler.post(lambda: 1 / 0)
    task.handler.post(lambda: calls.append("first"))
    until(lambda: len(calls) == 2)
    assert calls == ["first", task.handler.thread] and errors[0].exc_type is ZeroDivisionError
    task.executor.exit_event.set()
    task.handler.join(5)
    assert not task.handler.thread.is_alive() and not task.handler.post(print)


def test_a_test_never_uses_the_projects_own_interaction(offline):
    class Real(PostMessageInteraction):
        def click(self, *args, **kwargs):
            raise AssertionError("it would click the real screen")

    task = offline(config={"windows": {"title": "x", "interaction": [Real, "Pynput"]}}).see(blank())
    assert task.click(5, 5) and isinstance(task.executor.interaction, PostMessageInteraction)
    assert (
        task.executor.interaction.make_lparam(task.executor.interaction.get_key_by_str("w"))
        == 0x110001
    )


def test_qt_names_import_and_raise_when_used():
    from ok.gui.widget.CustomTab import CustomTab

    from ok import WebCustomTab, WebTabConfig, task_tab_query

    class Tab(WebCustomTab):
        web_tab = WebTabConfig(id="x")

        @task_tab_query("names")
        def names(self): ...

    for qt in (Tab, CustomTab, CustomTab.signal.emit):
        with pytest.raises(NotImplementedError, match="Qt window"):
            qt()


def test_a_test_class_with_a_config_has_one_task_and_a_language(offline, monkeypatch):
    monkeypatch.chdir(offline.root)
    write_catalogue(offline.root, "ja_JP", "ok", {"Daily": "日課"})
    tasks = []

    class Shares(TaskTestCase):
        config, lang = {}, Language.JAPANESE

        def test_one(self):
            self.logger.info("a class has a logger")
            tasks.append((self.task, self.task.tr("Daily")))

        test_two = test_one

    class Apart(Shares):
        config = None

    for case in (Shares, Apart):
        suite = unittest.defaultTestLoader.loadTestsFromTestCase(case)
        assert suite.run(unittest.TestResult()).wasSuccessful()
    assert tasks[0] == tasks[1] and tasks[2] != tasks[3] and {t for _, t in tasks} == {"日課"}
    assert isinstance(Shares.harness, Harness)
