"""COCO files as tools save them, and exporting and editing them."""

import json

import cv2
import PIL.Image
import pytest

from ok import TemplateError, generate_templates
from ok_worker.vision.authoring import export
from ok_worker.vision.authoring.templates import Templates
from ok_worker.vision.features import coco
from support.pictures import Screen, write_coco

FRAME = Screen().icon(50, 50).button(100, 200).pixels
BOXES = {"图标": [47, 47, 30, 30], "save": [98, 198, 100, 36]}


@pytest.fixture
def files(offline):
    return (
        offline.root / "ok_templates/coco_annotations.json",
        offline.root / "assets/coco_annotations.json",
    )


def each(kind, change):
    return lambda document, folder: [change(record) for record in document[kind]]


def renumber(document, folder, convert=lambda n: n - 1):
    for record in document["images"] + document["categories"]:
        record["id"] = convert(record["id"])
    for record in document["annotations"]:
        record["image_id"], record["category_id"] = (
            convert(record["image_id"]),
            convert(record["category_id"]),
        )


def a_record_for_each(document, folder):
    document["images"].append(document["images"][0] | {"id": 9})
    document["annotations"][1]["image_id"] = 9


def another_resolution(document, folder):
    (folder / "big.png").write_bytes(cv2.imencode(".png", FRAME.repeat(2, 0).repeat(2, 1))[1])
    document["images"].append({"id": 9, "file_name": "big.png", "width": 1280, "height": 800})
    document["annotations"][1] |= {"image_id": 9, "bbox": [2 * v for v in BOXES["save"]]}


def jpeg(document, folder):
    (folder / "a.jpg").write_bytes(cv2.imencode(".jpg", FRAME)[1])
    document["images"][0]["file_name"] = "a.jpg"


def polygon(record):
    x, y, w, h = record.pop("bbox")
    record["segmentation"] = [[x, y + 3, x + w, y, x + w - 2, y + h, x + 1, y + h]]


AS_SAVED = {
    "ids from 0": renumber,
    "annotation ids all 0": each("annotations", lambda r: r.update(id=0)),
    "ids as text": each(
        "annotations",
        lambda r: r.update(image_id=str(r["image_id"]), category_id=float(r["category_id"])),
    ),
    "float boxes": each("annotations", lambda r: r.update(bbox=[v - 0.2 for v in r["bbox"]])),
    "backslashes": each("images", lambda r: r.update(file_name=f"images\\{r['file_name']}")),
    "absolute": each("images", lambda r: r.update(file_name=f"C:\\Users\\me\\{r['file_name']}")),
    "dots": each("images", lambda r: r.update(file_name=f"..\\..\\upload\\{r['file_name']}")),
    "a record for each annotation": a_record_for_each,
    "two resolutions": another_resolution,
    "an unused category": lambda document, folder: document["categories"].append(
        {"id": 99, "name": "unused"}
    ),
    "nulls": each("images", lambda r: r.update(width=None, height=None, url=None)),
    "jpeg": jpeg,
    "polygons": each("annotations", polygon),
}


@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize("change", AS_SAVED)
def test_a_file_as_a_tool_saves_it_gives_the_same_features(offline, files, change, exported):
    path = files[0] if exported else files[1]
    document = write_coco(path, (FRAME, BOXES))
    AS_SAVED[change](document, path.parent)
    path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8-sig")
    if exported:
        assert generate_templates(*files)["features"] == sorted(BOXES)
    task = offline().see(FRAME)
    assert {name: task.find_one(name).bbox for name in BOXES} == BOXES


@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        ("annotations", {"bbox": [47, 47, 0, 30]}, "empty or negative"),
        ("annotations", {"bbox": [47, 47, 30, -5]}, "empty or negative"),
        ("annotations", {"bbox": [630, 47, 30, 30]}, "not inside 图 1.png"),
        ("annotations", {"bbox": [-4, 47, 30, 30]}, "not inside"),
        ("annotations", {"bbox": None}, "no box"),
        ("annotations", {"bbox": [300, 20, 17, 22]}, "flat colour"),
        ("annotations", {"image_id": 7}, "no image has the id 7"),
        ("images", {"file_name": "gone.png"}, "gone.png is missing"),
        ("images", {"file_name": "coco_annotations.json"}, "not a picture"),
        ("images", {"width": 1280}, "is 640x400, but the file says 1280x400"),
    ],
)
def test_a_bad_annotation_names_the_feature_and_the_file_and_changes_nothing(
    files, kind, change, words
):
    document = write_coco(files[0], (FRAME, BOXES))
    generate_templates(*files)
    before = {path: path.read_bytes() for path in files[1].parent.rglob("*.*")}
    document[kind][0] |= change
    files[0].write_text(json.dumps(document))
    with pytest.raises(
        TemplateError, match=f"Feature '图标' in .*coco_annotations.json: .*{words}"
    ):
        generate_templates(*files)
    assert {path: path.read_bytes() for path in files[1].parent.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not JSON"),
        (b"[]", "not a COCO file"),
        (b'{"shapes": []}', "images: Field required"),
        ('{"a": "设置"}'.encode("gbk"), "not UTF-8"),
    ],
)
def test_a_file_that_is_not_coco(files, content, words):
    files[0].parent.mkdir()
    files[0].write_bytes(content)
    with pytest.raises(TemplateError, match=words):
        generate_templates(*files)


def test_what_is_past_the_limits_is_refused_before_it_is_read(files):
    write_coco(files[0], (FRAME, BOXES))
    PIL.Image.new("1", (9000, 9000)).save(files[0].with_name("图 1.png"))
    with pytest.raises(TemplateError, match="more pixels than 7680x4320"):
        generate_templates(*files)
    with files[0].open("wb") as file:
        file.truncate(coco.MAX_BYTES + 1)
    with pytest.raises(TemplateError, match="over 64 MB"):
        generate_templates(*files)


def test_export_is_small_repeatable_and_removes_only_its_own(offline, files):
    write_coco(files[1], (FRAME, {"theirs": BOXES["save"]}))
    mine = files[1].parent / "features" / "notes.png"
    mine.parent.mkdir()
    mine.write_text("not ours")
    write_coco(files[0], (FRAME, BOXES))
    generate_templates(*files)
    first = files[1].read_bytes()
    generate_templates(*files)
    assert files[1].read_bytes() == first
    assert sorted(PIL.Image.open(p).size for p in mine.parent.glob("*") if p != mine) == [
        (30, 30),
        (100, 36),
    ]
    write_coco(files[0], (FRAME, {"图标": BOXES["图标"]}))
    generate_templates(*files)
    assert len(list(mine.parent.iterdir())) == 2 and mine.exists()
    task = offline().see(FRAME)
    assert task.find_one("theirs") and task.find_one("图标") and not task.feature_exists("save")


def test_an_export_that_is_cut_short_leaves_the_last_one_whole(offline, files, monkeypatch):
    write_coco(files[0], (FRAME, BOXES))
    generate_templates(*files)
    write_coco(files[0], (FRAME, {"图标": [40, 40, 40, 40]}))

    def fail_at_the_index(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(export, "save_users_file", fail_at_the_index)
    with pytest.raises(OSError, match="No space"):
        generate_templates(*files)
    task = offline().see(FRAME)
    assert {name: task.find_one(name).bbox for name in BOXES} == BOXES


def add(files, name, bbox, image, **options):
    return Templates(*files).add(
        name, bbox, image, None, **{"anywhere": False, "variant": False, **options}
    )


def test_add_reports_lookalikes_here_and_in_the_other_screenshots(offline, files):
    off = Screen().checkbox(100, 100, False).pixels
    rows = Screen().checkbox(100, 100, True).checkbox(100, 200, True).pixels
    assert add(files, "off", [97, 97, 26, 26], off)["lookalikes"] == []
    answer = add(files, "on", [97, 97, 26, 26], rows)
    found = {
        (each["image"].split("-")[0], each["bbox"][1], each["verdict"])
        for each in answer["lookalikes"]
    }
    assert found == {("on", 197, "matches too"), ("off", 97, "told apart")}
    add(files, "second", [97, 197, 26, 26], rows)
    assert len(list(files[0].parent.glob("*.png"))) == 2


def test_a_name_is_replaced_or_given_a_variant_renamed_and_deleted(offline, files):
    red, blue = Screen().icon(50, 50).pixels, Screen().icon(50, 50, "#0080c0").pixels
    found = lambda name: [bool(offline().see(frame).find_one(name)) for frame in (red, blue)]
    add(files, "icon", [47, 47, 30, 30], red)
    add(files, "icon", [47, 47, 30, 30], blue)
    assert found("icon") == [False, True]
    add(files, "icon", [47, 47, 30, 30], red, variant=True)
    Templates(*files).rename("icon", "play")
    assert found("play") == [True, True]
    assert not offline().see(Screen().icon(400, 300).pixels).find_one("play")
    add(files, "play", [47, 47, 30, 30], red, anywhere=True)
    assert offline().see(Screen().icon(400, 300).pixels).find_one("play")
    Templates(*files).delete(0)
    assert (
        Templates(*files).describe()["features"] == []
        and list(files[1].parent.glob("features/*")) == []
    )


@pytest.mark.parametrize(
    ("name", "bbox"),
    [
        ("a", [300, 20, 17, 22]),
        ("a", [630, 0, 30, 30]),
        ("../up", [47, 47, 30, 30]),
        ("", [47, 47, 30, 30]),
    ],
)
def test_a_refused_add_leaves_nothing_behind(offline, files, name, bbox):
    with pytest.raises(TemplateError):
        add(files, name, bbox, FRAME)
    assert list(offline.root.rglob("*.*")) == []


def test_a_stored_screenshot_remembers_that_a_dialog_made_it_larger(offline, files):
    answer = Templates(*files).add(
        "icon", [47, 47, 30, 30], FRAME, (600, 300), anywhere=False, variant=False
    )
    task = offline().see(answer["screenshot"])
    assert (task.width, task.height, task.find_one("icon").x) == (600, 300, 47)


def test_add_does_not_drop_exported_features_whose_source_is_missing(files):
    add(files, "icon", [47, 47, 30, 30], FRAME)
    files[0].unlink()
    with pytest.raises(TemplateError, match="is missing"):
        add(files, "save", BOXES["save"], FRAME)


def test_features_that_another_tool_exported_are_not_lost_to_a_variant_or_left_by_a_delete(files):
    write_coco(files[1], (FRAME, BOXES))
    with pytest.raises(TemplateError, match="a variant would replace it"):
        Templates(*files).add("save", BOXES["图标"], FRAME, None, anywhere=False, variant=True)
    write_coco(files[0], (FRAME, {"save": BOXES["save"]}))
    Templates(*files).delete(0)
    assert [each["name"] for each in json.loads(files[1].read_bytes())["categories"]] == ["图标"]


def test_an_add_whose_export_cannot_be_written_leaves_the_annotations_usable(files):
    write_coco(files[0], (FRAME, BOXES))
    files[1].parent.write_text("a file in the folder's place")
    with pytest.raises(OSError):
        Templates(*files).add(
            "new", [47, 47, 30, 30], 255 - FRAME, None, anywhere=False, variant=False
        )
    files[1].parent.unlink()
    assert generate_templates(*files)["features"] == sorted(BOXES)
