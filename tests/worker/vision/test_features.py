"""Finding features: the right ones by default, and a reason for every miss."""

import json

import cv2
import numpy as np
import pytest

from ok import Box, ExpectationFailed, TemplateError, mask_white
from support import ROOT
from support.pictures import Screen, write_coco

CORPUS = ROOT.parent / "shared" / "corpus"
SAVE = [98, 198, 100, 36]
either_way = pytest.mark.parametrize("export", [True, False], ids=["our export", "plain COCO"])


def reasons(task, feature, **options):
    with pytest.raises(ExpectationFailed) as failure:
        task.expect_feature(feature, **options)
    return "\n".join(failure.value.miss.seen)


@either_way
@pytest.mark.parametrize(
    "bbox", [[97, 97, 26, 26], [97, 97, 140, 26]], ids=["box", "box and label"]
)
def test_a_ticked_box_and_an_empty_one_match_only_themselves(offline, export, bbox):
    on, off = (
        Screen().checkbox(100, 100, ticked, "Show details").pixels for ticked in (True, False)
    )
    task = offline((on, {"on": bbox}), (off, {"off": bbox}), export=export)
    assert (
        task.see(off).find_one("on", threshold=0.8).confidence > 0.9
    )  # correlation alone is fooled
    assert [box.name for box in task.see(on).find_feature(["on", "off"])] == ["on"]
    assert [box.name for box in task.see(off).find_feature(["on", "off"])] == ["off"]


def test_a_miss_does_not_point_to_another_row_when_its_own_has_changed_state(offline):
    def rows(first):
        return (
            Screen().checkbox(100, 100, first).icon(100, 200).pixels
            if first is False
            else Screen().icon(100, 100).icon(100, 200).pixels
        )

    bbox = [97, 97, 30, 30]
    assert "known lookalike" in reasons(offline((rows(True), {"on": bbox})).see(rows(False)), "on")
    task = offline((rows(True), {"on": bbox}), (rows(False), {"off": bbox}))
    assert '"off" matches there' in reasons(task.see(rows(False)), "on")


def test_a_state_that_was_never_annotated_does_not_match_either(offline):
    task = offline((Screen().checkbox(100, 100, True).pixels, {"on": [97, 97, 26, 26]}))
    assert "the reason is detail" in reasons(
        task.see(Screen().checkbox(100, 100, False).pixels), "on"
    )


@either_way
def test_a_greyed_or_dimmed_button_is_not_found_and_a_hovered_or_focused_one_is(offline, export):
    normal = Screen().button(100, 200).pixels
    task = offline((normal, {"save": SAVE}), export=export)
    assert "the reason is colour: it has 50% of the contrast" in reasons(
        task.see(normal // 2), "save"
    )
    assert "the reason is" in reasons(
        task.see(Screen().button(100, 200, ink="#808080").pixels), "save"
    )
    assert task.find_one("save") is None
    assert task.see(Screen().button(100, 200, fill="#e5f1fb", edge="#4070a0").pixels).find_one(
        "save"
    )
    focused = normal.copy()
    focused[[204, 227], 104:192:2] = 110
    assert task.see(focused).find_one("save")


def test_a_small_part_in_another_colour_is_another_state(offline):
    def status(colour):
        screen = Screen().text(130, 100, "Server status")
        screen.pen.ellipse((108, 103, 120, 115), colour)
        return screen.pixels

    task = offline((status("#20a040"), {"up": [100, 95, 135, 30]}))
    assert [
        bool(task.see(status(c)).find_one("up")) for c in ("#20a040", "#909090", "#e0a000")
    ] == [True, False, False]


def test_unlabelled_boxes_in_a_resized_window_are_not_mixed_up(offline):
    def column(height, *ticks):
        screen = Screen((640, height))
        for row, tick in enumerate(ticks):
            screen.checkbox(100, 100 + 30 * row, tick)
        return screen.pixels

    bbox = [97, 97, 26, 26]
    task = offline(
        (column(400, True, False), {"on": bbox}), (column(400, False, False), {"off": bbox})
    )
    assert [box.name for box in task.see(column(430, False, True)).find_feature(["on", "off"])] == [
        "off"
    ]


def test_calibration_tells_apart_what_the_general_checks_let_through(offline):
    enabled, disabled = (
        Screen().button(100, 200, ink=ink).pixels for ink in ("#202020", "#505050")
    )
    assert offline((enabled, {"save": SAVE})).see(disabled).find_one("save")
    task = offline((enabled, {"save": SAVE}), (disabled, {}))
    assert "known lookalike" in reasons(task.see(disabled), "save")
    assert task.see(enabled + np.uint8(3)).find_one("save")


def test_three_soft_copies_are_three_boxes_and_each_is_found_again_in_its_box(offline):
    soft = cv2.GaussianBlur(Screen().icon(50, 50).icon(300, 52).icon(78, 50).pixels, (0, 0), 2)
    task = offline((soft, {"icon": [298, 50, 28, 28]})).see(soft)
    found = task.find_feature("icon", box="full_screen", threshold=0.8)
    assert [box.bbox[:2] for box in found] == [[48, 48], [76, 48], [298, 50]]
    assert [task.find_one("icon", box=box).bbox for box in found] == [box.bbox for box in found]
    assert len(task.find_feature("icon", box="full_screen", limit=2)) == 2


def test_unusable_searches_are_errors_that_say_so(offline):
    frame = Screen().icon(50, 50).pixels
    task = offline((frame, {"icon": [48, 48, 28, 28], "box_area": [0, 0, 99, 99]})).see(frame)
    assert task.find_one("icon", box="box_area")
    for options, words in [
        ({"box": Box(50, 50, 10, 10)}, "smaller than feature 'icon', which is 28x28"),
        ({"box": [900, 0, 50, 50]}, "smaller than"),
        ({"feature_name": "ikon"}, "Did you mean 'icon'"),
        ({"template": np.full((22, 17, 3), 9, np.uint8), "box": "full_screen"}, "flat colour"),
        ({"threshold": 80}, "from 0 to 1"),
        ({"match_method": cv2.TM_CCOEFF}, "_NORMED"),
        ({"x": 10, "y": 10}, "fractions"),
    ]:
        with pytest.raises(ValueError, match=words):
            task.find_feature(**{"feature_name": "icon", **options})


def anchored(size, scale=1):
    """Icons in two corners and the centre, drawn at 1280x720's size times `scale`."""
    width, height = round(size[0] / scale), round(size[1] / scale)
    places = {
        "top_left": (20, 20),
        "bottom_right": (width - 60, height - 50),
        "mid_hcenter_vcenter": (width // 2 - 12, height // 2 + 30),
    }
    screen = Screen((width, height))
    for (x, y), colour in zip(places.values(), ["#c03020", "#2030c0", "#209030"], strict=True):
        screen.icon(x, y, colour)
    return cv2.resize(screen.pixels, size), {
        name: [x - 3, y - 3, 30, 30] for name, (x, y) in places.items()
    }


@either_way
@pytest.mark.parametrize(
    ("size", "scale"),
    [
        ((1280, 800), 1),
        ((1920, 1080), 1.5),
        ((960, 540), 0.75),
        ((1920, 1080), 1),
        ((1500, 777), 1),
    ],
)
def test_features_are_found_at_another_size_whether_or_not_the_controls_scale(
    offline, export, size, scale
):
    task = offline(anchored((1280, 720)), export=export)
    frame, boxes = anchored(size, scale)
    for name, bbox in boxes.items():
        assert task.see(frame).find_one(name).bbox == pytest.approx(
            [v * scale for v in bbox], abs=1.5
        )


@pytest.mark.parametrize("shift", [0, 30], ids=["tied to the top", "tied to the bottom"])
def test_a_window_that_grows_by_one_row_does_not_give_the_next_rows_checkbox(offline, shift):
    def rows(height, top, ticked):
        screen = Screen((640, height)).checkbox(100, top, ticked, "Show line numbers")
        return (
            screen.checkbox(100, top + 30, True, "Wrap long text")
            .checkbox(100, top - 30, True, "Auto-save")
            .pixels
        )

    task = offline((rows(400, 250, True), {"on": [97, 247, 26, 26]}))
    assert [box.y for box in task.see(rows(430, 250 + shift, True)).find_feature("on")] == [
        247 + shift
    ]
    assert task.see(rows(430, 250 + shift, False)).find_one("on") is None


def test_a_miss_says_whether_position_scale_or_colour_was_the_reason(offline):
    task = offline((Screen().icon(50, 50).pixels, {"icon": [47, 47, 30, 30]}))
    assert "1.00 at [297, 197, 30, 30]; the reason is position" in reasons(
        task.see(Screen().icon(300, 200).pixels), "icon"
    )
    zoomed = cv2.resize(Screen().icon(50, 50).pixels, None, fx=0.5, fy=0.5)
    zoomed = cv2.copyMakeBorder(zoomed, 0, 200, 0, 320, cv2.BORDER_REPLICATE)
    assert "50% of its size" in reasons(task.see(zoomed), "icon")
    assert "the reason is colour" in reasons(
        task.see(Screen().icon(50, 50, "#0080c0").pixels), "icon"
    )
    assert "not on this screen" in reasons(task.see(Screen().button(50, 50).pixels), "icon")


def test_each_option_of_find_feature_has_its_effect(offline):
    frame = Screen().icon(50, 50).pixels
    task = offline((frame, {"icon": [47, 47, 30, 30], "other": [40, 40, 30, 30]}))
    moved, blue = Screen().icon(70, 50).pixels, Screen().icon(50, 50, "#0080c0").pixels
    inverted, crop = 255 - frame, frame[47:77, 47:77]
    halved = frame.copy()
    halved[47:77, 62:77] = np.random.default_rng(0).integers(0, 255, (30, 15, 3))
    left_half = lambda template: np.hstack(
        [np.full((30, 15), 255, np.uint8), np.zeros((30, 15), np.uint8)]
    )
    for shown, options in [
        (moved, {"horizontal_variance": 0.05}),
        (Screen().icon(50, 65).pixels, {"vertical_variance": 0.05}),
        (moved, {"x": 0, "y": 0, "to_x": 0.5, "to_y": 0.5}),
        (moved, {"x": 0.05, "width": 0.2, "height": 0.5}),
        (moved, {"box": "top_left"}),
        (moved, {"box": "left", "target_height": 200, "threshold": 0.8}),
        (blue, {"use_gray_scale": True}),
        (inverted, {"canny_lower": 50, "canny_higher": 150}),
        (inverted, {"frame_processor": lambda image: 255 - image}),
        (halved, {"mask_function": left_half}),
        (inverted, {"template": 255 - crop}),
        (inverted, {"frame": frame}),
        (halved, {"match_method": cv2.TM_CCORR_NORMED, "threshold": 0.85}),
    ]:
        assert task.see(shown).find_feature("icon") == [], options
        (found,) = task.find_feature("icon", **options)
        assert found.x == pytest.approx(67 if shown is moved else 47, abs=2)
    assert task.see(moved).find_one(template=crop).bbox == [67, 47, 30, 30]
    assert task.find_one("icon", box="top", match_method=cv2.TM_SQDIFF_NORMED).x == 67
    assert task.find_feature("icon", box="right") == [] and mask_white(crop).sum() > 0
    task.see(frame)
    assert task.find_best_match_in_box("top", ["other", "icon"], 0.8).confidence == pytest.approx(1)
    assert task.find_first_match_in_box("top", ["other", "icon"], 0.8).name == "other"
    assert task.find_feature_and_set(["icon"]) and task.icon.x == 47
    assert (
        task.feature_exists("icon")
        and task.get_feature_by_name("icon").mat.tolist() == crop.tolist()
    )


def test_a_picture_that_the_task_changes_in_place_is_searched_afresh(offline):
    frame = Screen().icon(300, 200).pixels
    task = offline((frame, {"icon": [297, 197, 30, 30]})).see(frame)
    mine = task.frame
    assert task.find_one("icon", box="full_screen", frame=mine)
    mine[190:240] = 0
    assert not task.find_one("icon", box="full_screen", frame=mine)
    assert task.find_one("icon", box="full_screen")


def test_a_plugins_features_carry_its_name(offline):
    frame, folder = Screen().icon(50, 50).pixels, offline.root / "ok_import" / "folder"
    write_coco(folder / "assets/coco_annotations.json", (frame, {"icon": [47, 47, 30, 30]}))
    manifest = {"file_name": "extra", "script_name": "Extra", "version": "1", "tasks": []}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    task = offline().see(frame)
    assert task.find_one("extra/icon").name == "extra/icon"
    with pytest.raises(TemplateError, match="Did you mean 'extra/icon'"):
        task.find_one("extra/ico")


@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is not part of the project")
def test_every_answer_on_the_corpus_agrees_with_ok_script(offline):
    matching = {
        "coco_feature_json": str(CORPUS / "assets/coco_annotations.json"),
        "default_threshold": 0.8,
    }
    task = offline(config={"template_matching": matching})
    for screen, expected in json.loads((CORPUS / "expected.json").read_bytes()).items():
        task.see(CORPUS / "screens" / screen)
        for name, (*bbox, _) in expected["present"].items():
            assert task.find_one(name).bbox == pytest.approx(bbox, abs=2), (screen, name)
        assert [name for name in expected["absent"] if task.find_one(name)] == [], screen
