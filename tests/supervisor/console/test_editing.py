"""The console loses no annotation, and tells the truth about runs and switches."""

import json
import re
import shutil

import cv2
import pytest
from playwright.sync_api import expect

from ok.core.mcp_server import discover_mcp_servers
from support.console import card, gui, needs_a_browser
from support.desktop import until
from support.pictures import Screen, write_coco
from support.runtime import task_source

pytestmark = needs_a_browser
SOURCE, TARGET = "ok_templates/coco_annotations.json", "assets/coco_annotations.json"
BOX = [97, 97, 26, 26]
ON, OFF = (Screen().checkbox(100, 100, state).button(300, 200).pixels for state in (True, False))


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def boxes(project):
    return [
        each["bbox"] for each in json.loads((project.root / SOURCE).read_bytes())["annotations"]
    ]


def set_box(page, *bbox):
    for name, value in zip(["x", "y", "width", "height"], bbox, strict=True):
        page.get_by_label(name, exact=True).fill(str(value))


def as_cvat(document, folder):
    document["categories"].insert(0, {"id": 9, "name": "unused", "supercategory": ""})
    for each in document["annotations"]:
        each |= {"bbox": [float(n) for n in each["bbox"]], "attributes": {"occluded": False}}


def as_roboflow(document, folder):
    document["categories"] += [{"id": 0, "name": "unused"}, {"id": 8, "name": "check.box"}][::-1]
    document["categories"].reverse()
    for image in document["images"]:
        old, image["file_name"] = folder / image["file_name"], f"{image['id']}_png.rf.0a.bmp"
        pixels = ON if image["id"] == 1 else OFF
        old.unlink(), (folder / image["file_name"]).write_bytes(cv2.imencode(".bmp", pixels)[1])


def as_label_studio(document, folder):
    document["categories"].append({"id": 7, "name": "unused"})
    (folder / "images").mkdir()
    for image in document["images"]:
        shutil.move(folder / image["file_name"], folder / "images")
        image["file_name"] = f"../../label-studio/media/upload/1/{image['file_name']}"


@pytest.mark.parametrize("shape", [as_cvat, as_roboflow, as_label_studio])
def test_one_box_of_a_labelling_tools_file_changes_alone_and_can_be_undone(project, visit, shape):
    source = project.root / SOURCE
    document = write_coco(source, (ON, {"check.box": BOX}), (OFF, {"check.box": BOX}))
    document["categories"][0]["anywhere"] = True
    shape(document, source.parent), source.write_text(json.dumps(document))
    files = sorted(source.parent.rglob("*"))
    page = visit(gui(project), "Templates")
    press(page, "Export")
    expect(page.get_by_text("cannot use these yet")).to_have_count(0)
    press(card(page, "check.box").first, "Show")
    expect(page.get_by_alt_text("to annotate")).to_have_js_property("naturalWidth", 640)
    expect(page.get_by_label("width")).to_have_value("26")
    set_box(page, 95, 95, 30, 30), press(page, "Save box")
    until(lambda: boxes(project) == [BOX, [95, 95, 30, 30]])
    expect(page.get_by_role("button", name="Add feature")).to_be_visible()
    expect(card(page, "check.box").first).to_contain_text("anywhere")
    press(card(page, "check.box").last, "Delete"), press(page.get_by_role("dialog"), "Delete")
    expect(card(page, "check.box")).to_have_count(1)
    assert boxes(project) == [[95, 95, 30, 30]] and sorted(source.parent.rglob("*")) == files
    press(page, "Undo")
    expect(card(page, "check.box")).to_have_count(2)
    press(card(page, "check.box").first, "Rename")
    page.get_by_label("New name").fill("unused"), page.keyboard.press("Enter")
    expect(card(page, "unused")).to_have_count(2)
    exported = json.loads((project.root / TARGET).read_bytes())
    assert all((project.root / "assets" / i["file_name"]).exists() for i in exported["images"])


def test_bad_boxes_are_marked_and_fixed_one_at_a_time(project, visit):
    labels = {"good": BOX, "wide": [300, 200, 900, 32], "tall": [300, 200, 96, 900]}
    write_coco(project.root / SOURCE, (ON, labels))
    page = visit(gui(project), "Templates")
    expect(card(page, "good")).to_contain_text("needs 0.9")
    for width, name in enumerate(["wide", "tall"], 96):
        expect(card(page, name)).to_contain_text("is not inside")
        press(card(page, name), "Show"), set_box(page, 300, 200, width, 32), press(page, "Save box")
        expect(page.get_by_role("button", name="Add feature")).to_be_visible()
    assert len(json.loads((project.root / TARGET).read_bytes())["annotations"]) == 3


def test_no_name_is_overwritten_unasked_and_a_stale_edit_is_refused(project, visit):
    write_coco(project.root / TARGET, (ON, {"theirs": BOX}))
    server = gui(project, "--mcp")
    page = visit(server, "Templates")
    expect(card(page, "theirs")).to_contain_text("another tool")
    press(page, "Take screenshot")
    expect(page.get_by_alt_text("to annotate")).to_be_visible()
    server.connect()
    server("add_template", name="agents", bbox=[30, 30, 70, 40])
    for name, choice in [("theirs", "Cancel"), ("agents", "Add variant")]:
        set_box(page, 196, 96, 32, 32), page.get_by_label("Name").fill(name)
        press(page, "Add feature"), press(page.get_by_role("dialog"), choice)
    expect(card(page, "agents")).to_have_count(2)
    expect(card(page, "theirs")).to_contain_text("another tool")
    server("add_template", name="later", bbox=[196, 96, 32, 32], anywhere=True)
    press(card(page, "agents").first, "Delete"), press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_text("changed since they were listed")).to_be_visible()
    expect(page.get_by_text("matches in several places")).to_be_visible()
    assert len(boxes(project)) == 3


def test_each_attempt_has_its_own_failure_log_and_frames(project, visit):
    body = """
        n = len(list(Path().glob("try*"))) + 1
        Path(f"try{n}").touch(), self.log_info(f"this is try {n}")
        self.wait_ocr(match="Nowhere", time_out=0.05)
        assert n == 2, f"broke in {n}"
        """
    server = gui(project, "--mcp")
    project.write("flaky.py", task_source(body))
    server.connect(), server("run_task", file_path="flaky.py", repeat=3, wait=50)
    project.cli("run_task", "Fail")
    for frame in project.root.glob("logs/mcp/2*/frames/*"):
        frame.unlink()
    page = visit(server, "Runs")
    expect(page.get_by_role("row")).to_have_count(3)
    page.get_by_label("Day").fill("2020-01-01")
    expect(page.get_by_text("No run fits")).to_be_visible()
    page.get_by_label("Day").fill(""), page.get_by_label("Task").fill("FLAK")
    expect(page.get_by_role("row")).to_have_count(2)
    page.get_by_role("link", name="flaky.py").click()
    expect(page.get_by_role("listbox").get_by_role("option", selected=True)).to_contain_text(
        "broke in 1"
    )
    page.keyboard.press("ArrowUp")
    expect(page.get_by_role("region", name="Step")).to_contain_text("frame was not kept")
    expect(page.get_by_alt_text("selected step")).to_be_hidden()
    page.get_by_label("Attempt").select_option(label="Attempt 3 (failed)")
    expect(page.locator("main .alert").first).to_contain_text("broke in 3")
    expect(page.get_by_role("link", name="Failure frame")).to_have_attribute(
        "href", re.compile("failure-3")
    )
    expect(page.get_by_label("Log")).to_contain_text("this is try 3")
    expect(page.get_by_label("Log")).not_to_contain_text("this is try 1")
    page.get_by_label("Attempt").select_option(label="Attempt 2")
    expect(page.get_by_text("Attempt 2 passed")).to_be_visible()


def test_a_failure_shows_the_last_pass_and_the_card_its_pass_rate(project, visit, app):
    project.write("tasks.py", task_source("self.expect_text('Hello', 0.5)", name="Fail"))
    project.configure(windows={"title": app.title}, onetime_tasks=[["tasks", "Fail"]])
    server = gui(project)
    project.cli("run_task", "Fail"), app("canvas.delete('Hello'), label('Hello there', 40, 40)")
    project.cli("run_task", "Fail")
    page = visit(server)
    expect(card(page, "Fail")).to_contain_text("1 of the last 2 passed")
    page.get_by_role("link", name="View run").click()
    expect(page.get_by_label("Last pass")).to_contain_text("Hello there")
    expect(page.get_by_alt_text("both runs")).to_have_js_property("naturalWidth", 976)


def test_a_trigger_that_is_switched_off_during_a_run_does_not_fire_again(project, visit):
    project.write("configs/Watch.json", '{"_enabled": true}')
    page = visit(gui(project))
    watch = card(page, "Watch")
    expect(watch).to_contain_text("Looks")
    press(card(page, "Greet"), "Start")
    expect(card(page, "Greet")).to_contain_text("Options")
    watch.get_by_role("switch").click()
    expect(watch).to_contain_text("Off")
    looks = watch.locator("dd").inner_text()
    page.get_by_role("link", name="Live view").click()
    press(page, "Stop")
    expect(page.get_by_role("main")).to_contain_text("GreetcancelledStopped on request")
    until(lambda: "false" in (project.root / "configs/Watch.json").read_text())
    page.get_by_role("link", name="Tasks").click()
    expect(watch.locator("dd")).to_have_text(looks)


def test_a_persons_off_and_pause_outlast_the_supervisor_and_the_config(project, visit):
    project.configure(mcp={"enabled": True, "port": 0})
    server = gui(project)
    page = visit(server)
    page.get_by_role("switch", name="Scheduler").click()
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("switch", name="Enable MCP").click()
    saved = project.root / "configs/Basic Options.json"
    until(lambda: saved.exists() and all(key in saved.read_text() for key in ("MCP", "Pause")))
    server.close()
    server = gui(project)
    expect(visit(server).get_by_role("main")).to_contain_text("A person left it paused")
    assert discover_mcp_servers([project.root]) == []


def test_schedules_are_added_edited_and_removed(project, visit):
    page = visit(gui(project), "Schedules")
    press(page, "Add a schedule")
    page.get_by_label("cron").fill("25:00"), press(page, "Save")
    expect(page.locator("#toasts .alert")).to_be_visible()
    page.get_by_label("cron").fill("0 7 29 2 *"), press(page, "Save")
    expect(card(page, "Greet")).to_contain_text(re.compile("Next.*Feb"))
    press(page, "Edit"), page.get_by_label("Retries").fill("2"), press(page, "Save")
    expect(card(page, "Greet")).to_contain_text("Retries2")
    assert [
        s["retries"] for s in json.loads(project.cli("scheduler", "list", "--json").stdout)
    ] == [2]
    press(page, "Remove"), press(page.get_by_role("dialog"), "Remove")
    expect(page.get_by_text("No schedules")).to_be_visible()
