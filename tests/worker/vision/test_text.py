"""Reading text, and finding phrases in it."""

import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageFont

from ok import Box, ExpectationFailed
from ok_worker.vision.ocr import networks
from support.pictures import Screen

CJK = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")
FONTS = [
    f"/usr/share/fonts/truetype/dejavu/DejaVu{name}.ttf" for name in ("Sans", "Serif", "SansMono")
]


@pytest.fixture
def task(offline):
    return offline()


def test_a_small_phrase_is_found_however_its_spaces_were_read(task):
    task.see(Screen((1920, 1080)).text(900, 500, "Total revenue", 11).pixels)
    assert task.ocr(match="Total revenue") and task.ocr(match="Totalrevenue")
    assert task.expect_text("Total revenue").contains(Box(930, 506))


@pytest.mark.parametrize("digit", "0123456789")
def test_one_digit_alone_in_a_small_region(task, digit):
    task.see(Screen().text(107, 102, digit, 18).pixels)
    assert [box.name for box in task.ocr(box=[100, 100, 24, 24])] == [digit]


def test_an_empty_region_reads_as_nothing(task):
    task.see(Screen().pixels)
    assert task.ocr() == task.ocr(box=[100, 100, 24, 24]) == task.ocr(box=[0, 0, 1, 1]) == []


@pytest.mark.parametrize("size", [24, 40, 64])
def test_labels_far_apart_on_a_row_are_separate_lines(task, size):
    task.see(Screen((1920, 1080)).text(100, 500, "120", size).text(1500, 500, "45", size).pixels)
    assert [(box.name, box.width < 200) for box in task.ocr()] == [("120", True), ("45", True)]


def test_contains_takes_a_whole_label_first_and_then_part_of_one(task):
    screen = Screen().text(20, 20, "Save as").text(200, 20, "Save").text(20, 160, "Total 112.5")
    task.see(screen.text(20, 90, "Please press Continue now").pixels)
    assert task.expect_text("Save", contains=True).x > 190 and len(task.ocr(match="Save")) == 1
    word = task.expect_text("continue", contains=True)
    assert word.name == "Continue" and word.contains(Box(140, 99)) and word.width < 90
    assert task.expect_text("Press continue", contains=True).name == "press Continue"
    assert task.find_text("continue", exact=True, contains=True) is None
    assert task.find_text("Contin", contains=True) and task.ocr(match="Continue") == []
    assert [task.find_text(part, contains=True) for part in ("12", "112", "5")] == [None] * 3
    assert task.expect_text(re.compile(r"\d+\.\d")).name == "Total 112.5"


@pytest.mark.parametrize("size", [11, 13, 16, 24])
@pytest.mark.parametrize("font", FONTS)
def test_a_string_is_not_found_in_a_longer_label(task, font, size):
    pairs = {"Not saved": "Saved", "Order A-17-B": "Order A-17", "Don't Save": "Save"}
    pairs |= {"Delete all": "Delete", "I agree": "agree", "Plan B": "Plan", "1 item": "item"}
    screen = Screen()
    for row, label in enumerate(pairs):
        screen.text(20, 20 + 50 * row, label, size, font=font)
    task.see(screen.pixels)
    for label, part in pairs.items():
        assert task.find_text(label) and task.find_text(part, contains=True), label
        assert task.find_text(part) is None, label
        with pytest.raises(ExpectationFailed, match="did not go away"):
            task.expect_gone(text=part, time_out=0.1)
    assert len(task.executor.activity.notes) == len(pairs)
    with pytest.raises(ExpectationFailed) as failure:
        task.expect_text("Saved")
    assert re.search('part of "Not ?saved".*contains=True', failure.value.miss.seen[1])


def test_a_region_that_cuts_a_label_does_not_make_a_new_one(task):
    task.see(Screen().text(20, 20, "Not saved").text(20, 90, "Owner: Robert").pixels)
    assert [line.name for line in task.ocr(box=[48, 10, 200, 40])] == ["saved"]
    assert task.find_text("saved", box=[48, 10, 200, 40]) is None
    assert task.find_text("Robert", box=[74, 80, 200, 40])


@pytest.mark.parametrize("font", FONTS[:2])
def test_labels_that_stand_close_together_count_separately(task, font):
    screen, x = Screen(colour="white"), 10
    for item in ("File", "Edit", "View", "Help"):
        screen.text(x, 8, item, 13, font=font)
        x += ImageFont.truetype(font, 13).getlength(item) + 14
    screen.pen.line((100, 50, 100, 110), "#c0c0c0")
    screen.text(90, 70, "7", 13, font=font).text(104, 70, "Shipped", 13, font=font)
    screen.pen.ellipse((20, 150, 35, 165), None, "black", 2)
    screen.text(41, 150, "Express", 13, font=font).icon(20, 200).text(50, 204, "Play", font=font)
    screen.text(20, 260, "Name:", font=font).text(20, 300, "Save as...", font=font)
    task.see(screen.text(20, 340, "Open", font=font).pixels)
    for label in ("File", "Edit", "Help", "7", "Shipped", "Express", "Play", "Name", "Save as…"):
        assert task.find_text(label), (label, task.ocr())
    assert task.find_text("Open…") and task.find_text("Edit").width < 40


def test_input_aimed_at_text_in_two_places_raises_and_lists_them(task):
    task.see(Screen().text(20, 20, "Delete").text(20, 90, "Delete").pixels)
    found = task.expect_text("Delete")
    for aim in (
        lambda: task.click(found),
        lambda: task.click([task.find_text("Delete")]),
        lambda: task.double_click(found.copy(100, 0)),
        lambda: task.click_box(found.scale(2)),
        lambda: task.move(found),
        lambda: task.mouse_down(found),
        lambda: task.click(found.center()[0] + 9, 5),
        lambda: task.scroll(*found.center(), -1),
        lambda: task.swipe(1, 1, *found.center()),
    ):
        with pytest.raises(ExpectationFailed, match=r'"Delete" is in 2 places \(\[.*\], \[.*box='):
            aim()
    assert task.sent == []
    task.click(task.expect_text("Delete", box=[0, 70, 200, 60]))
    task.wait_click_ocr(match="Delete")
    assert [step["at"][1] < 50 for step in task.sent] == [False, True]


@pytest.mark.parametrize("text", ["Сохранить", "저장하기", "ΤΕΛΟΣ", re.compile("Готово|Done")])
def test_text_that_the_model_cannot_read_is_an_error_that_names_it(task, text):
    task.see(Screen().pixels)
    letter = getattr(text, "pattern", text)[0]
    for look in (task.find_text, lambda t: task.expect_gone(text=t), lambda t: task.ocr(match=t)):
        with pytest.raises(ValueError, match=f"cannot read '{letter}'.*ocr.recognition_model"):
            look(text)
    assert task.find_text(["Zoë’s café…", "５ μm", re.compile(r"[a-zа-я]+\d")]) is None


def test_the_config_can_name_another_model(offline):
    bundled = networks.bundled("rec")
    classes = "\n".join(networks.recogniser(None, None)._classes[1:-1])
    cyrillic = classes.translate(str.maketrans("Dao", "Дао"))
    (offline.root / "letters.txt").write_text(cyrillic, encoding="utf-8-sig", newline="\r\n")
    (offline.root / "short.txt").write_text("a\nb")

    def look(model, alphabet):
        ocr = {"recognition_model": str(model), "recognition_alphabet": alphabet}
        return offline(config={"ocr": ocr}).see(Screen().text(9, 9, "Da").pixels).find_text("Да")

    assert look(bundled, "letters.txt")
    for model, alphabet, words in [
        ("absent.onnx", None, "does not exist"),
        ("short.txt", None, "did not load"),
        (bundled, "short.txt", "its alphabet has 2"),
        (bundled, "absent.txt", "Cannot read"),
    ]:
        with pytest.raises(ValueError, match=words):
            look(model, alphabet)


def test_a_known_alphabet_mends_lookalikes_and_never_joins_two_numbers(task):
    screen = Screen().text(20, 20, "Total").text(20, 70, "14.1").text(20, 120, "Lv.90")
    task.see(screen.text(20, 170, "2O5", 24).pixels)
    assert [line.name for line in task.ocr(chars="0123456789")] == ["14 1", "90", "205"]


def table_of(cells, font, size, pitch, paper="white", ink="black"):
    screen = Screen((1920, 1080), paper)
    for (x, y), text in cells.items():
        screen.pen.rectangle(
            (x * pitch[0], y * pitch[1], (x + 1) * pitch[0], (y + 1) * pitch[1]), None, "#999"
        )
        screen.text(x * pitch[0] + 6, y * pitch[1] + 4, text, size, ink, font)
    return screen.pixels


def by_cell(lines, pitch):
    return {(b.center()[0] // pitch[0], b.center()[1] // pitch[1]): b.name for b in lines}


@pytest.mark.parametrize("pitch", [(190, 34), (22, 22)])
@pytest.mark.parametrize("font", FONTS[:2])
def test_lone_digits_are_read_and_a_column_reads_as_in_the_whole(task, font, pitch):
    chance = random.Random(5)
    cells = {(x, y): chance.choice("0123456789") for x in range(10) for y in range(30)}
    whole = by_cell(task.see(table_of(cells, font, 13, pitch)).ocr(), pitch)
    assert len(cells.items() - whole.items()) <= 1
    column = by_cell(task.ocr(box=[3 * pitch[0], 0, pitch[0], 1080]), pitch)
    assert column == {cell: text for cell, text in whole.items() if cell[0] == 3}


@pytest.mark.parametrize(("size", "paper", "ink"), [(10, "white", "black"), (14, "black", "white")])
def test_small_numbers_keep_their_signs_points_and_last_digits(task, size, paper, ink):
    chance, pitch = random.Random(8), (60, 24)
    cells = {(x, y): f"{chance.uniform(-99, 99):.1f}" for x in range(8) for y in range(15)}
    cells |= {(0, 0): "-96.6", (1, 0): "14.1", (2, 0): "-4.5", (3, 0): "4.4"}
    assert (
        by_cell(task.see(table_of(cells, FONTS[0], size, pitch, paper, ink)).ocr(), pitch) == cells
    )


@pytest.mark.skipif(not CJK.exists(), reason="needs fonts-wqy-microhei")
def test_chinese(task):
    task.see(
        Screen()
        .text(20, 20, "显示详细信息", font=str(CJK))
        .text(20, 90, "保存设置：开", 14, font=str(CJK))
        .pixels
    )
    assert task.expect_text("详细", contains=True).name == "详细" and task.ocr(match="保存设置:开")
    for label in ("未保存", "未 保存"):
        assert task.see(Screen().text(20, 20, label, font=str(CJK)).pixels).find_text(label)
        assert task.find_text("保存") is None


def test_a_miss_names_the_nearest_text_and_what_is_outside_the_region(task):
    task.see(Screen().text(20, 20, "Settings").text(20, 300, "Setting up").pixels)
    with pytest.raises(
        ExpectationFailed, match='text "Settings" did not appear within 10 s'
    ) as failure:
        task.expect_text("Settings", box="bottom")
    nearest, outside = failure.value.miss.seen
    assert (
        '"Setting up" at' in nearest
        and 'outside the region [0, 200, 640, 200]: "Settings"' in outside
    )


def test_expect_gone_takes_text_and_refuses_a_mistyped_feature(task):
    task.see(Screen().text(20, 20, "Loading").pixels, Screen().pixels)
    assert task.expect_gone(text="Loading")
    with pytest.raises(ExpectationFailed, match="did not go away"):
        task.see(Screen().text(20, 20, "Loading").pixels).expect_gone(text="Loading")
    for name in ("settings_title", "spinner", "Loading"):
        with pytest.raises(ValueError, match=f"no feature '{name}'.*text='{name}'"):
            task.expect_gone(name)


def test_each_option_of_ocr_has_its_effect(task, caplog):
    frame = Screen().text(20, 20, "Alpha", 30).text(400, 300, "Omega", 30).pixels
    names = lambda **options: [box.name for box in task.see(frame).ocr(**options)]
    assert names() == names(use_grayscale=True) == ["Alpha", "Omega"]
    assert (
        names(x=0.5)
        == names(x=0.5, y=0.5, width=0.5, height=0.5)
        == names(box="bottom_right")
        == ["Omega"]
    )
    assert names(to_y=0.5) == names(match=["Alpha", "Beta"]) == ["Alpha"]
    assert names(threshold=1.01) == names(frame_processor=np.zeros_like) == []
    assert names(frame=Screen().text(9, 9, "Other").pixels) == ["Other"]
    assert task.ocr(target_height=200)[1].center() == pytest.approx(task.ocr()[1].center(), abs=4)
    with caplog.at_level("INFO"):
        task.ocr(log=True, name="greek", screenshot=True)
    task.executor.screenshots.finish()
    assert 'greek: "Alpha" at' in caplog.text and list(task.artifact_directory.glob("*greek.png"))
    task.add_text_fix({"Alpha": "A"})
    assert names() == ["A", "Omega"]
    assert task.ocr(lib="paddle") == task.ocr()


def test_changed_pixels_are_always_read_again_and_unchanged_lines_never(task, monkeypatch):
    rng, read = np.random.default_rng(3), []
    real = networks.Recogniser.read
    monkeypatch.setattr(
        networks.Recogniser,
        "read",
        lambda self, crops: read.append(len(crops)) or real(self, crops),
    )
    words = ["Ready", "Count 18", "Count 13", "Count 13 and more", "Stopped", "", "7", "Paused."]
    labels = {(x, y): f"Row {x + y}" for x in (20, 350, 680) for y in range(20, 560, 30)}
    for step in range(40):
        if step:
            labels[list(labels)[rng.integers(len(labels))]] = words[rng.integers(len(words))]
        screen = Screen((1000, 600))
        for (x, y), text in labels.items():
            screen.text(x, y, text)
        read.clear()
        found = {
            (round((b.x - 20) / 330), round((b.center()[1] - 30) / 30)): b.name
            for b in task.see(screen.pixels).ocr()
        }
        assert len(task.ocr()) == len(found)
        assert found == {
            ((x - 20) // 330, (y - 20) // 30): text for (x, y), text in labels.items() if text
        }
        assert step == 0 or sum(read) <= 2


def test_reading_text_loads_no_telemetry_and_opens_no_socket():
    code = """
import sys
sys.addaudithook(lambda event, args: event.startswith("socket.") and sys.exit(event))
import numpy as np
from ok_worker.vision.ocr.networks import recogniser, text_map
text_map(np.zeros((32, 32, 3), np.uint8)), recogniser(None, None).read([np.zeros((32, 32, 3), np.uint8)])
assert not [name for name in sys.modules if "telemetry" in name]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["Errors found"], "Error"),
        (["Status:  Busy"], "Status: Busy"),
        (["Errors:    3"], re.compile(r"Errors: *\d")),
        (["Your changes were not", "saved"], "not saved"),
        (["Mr. X"], "Mr. X"),
    ],
)
def test_text_that_is_part_of_a_word_or_in_pieces_is_not_gone(task, lines, text):
    screen = Screen()
    for row, line in enumerate(lines):
        screen.text(20, 20 + 20 * row, line, 16, font=FONTS[2])
    task.see(screen.text(20, 200, "Saving", 16).text(500, 200, "now", 16).pixels)
    with pytest.raises(ExpectationFailed, match="did not go away"):
        task.expect_gone(text=text, time_out=0.1)
    assert task.expect_gone(text="Saving now")


def test_the_last_line_of_a_sentence_is_not_a_label_in_another_case(task):
    task.see(Screen().text(20, 20, "Your changes were not").text(20, 40, "saved").pixels)
    assert task.find_text("Saved") is None


@pytest.mark.parametrize("x", range(20, 24))
@pytest.mark.parametrize("label", ["Mr. X", "Delete Q", "Plan Q"])
def test_a_last_capital_is_not_an_icon(task, label, x):
    task.see(Screen(colour="white").text(x, 20, label, 13, "black", FONTS[0]).pixels)
    assert task.find_text(label) and task.find_text(label[:-2]) is None


@pytest.mark.parametrize(
    "text", ["☑ Remember me", re.compile("[А-я]+"), re.compile(r"\u0421\u043e")]
)
def test_a_tick_or_a_pattern_that_cannot_be_read_is_refused(task, text):
    task.see(Screen().checkbox(20, 20, False, "Remember me").pixels)
    with pytest.raises(ValueError, match="cannot"):
        task.expect_gone(text=text)
    assert task.find_text(re.compile(r"[^А-я][a-zА-я]+ ?me"))
