"""Taking control in Live view, and recording."""

import json
import os
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.console import gui, needs_a_browser
from support.desktop import WINDOWS, until

pytestmark = needs_a_browser
RUNS = int(os.environ.get("RECORDING_RUNS", "2"))
SHOP = """<title>Shop</title><body style="font: 16px sans-serif; margin: 0"><style>body > * {position: absolute; left: 20px}</style>
<label style="top: 20px">Customer <input id=who></label>
<label style="top: 60px">Password <input id=pin type=password></label>
<label style="top: 100px"><input id=rush type=checkbox> Rush</label>
<label style="top: 140px">Country <select id=land><option>Peru<option>Chile<option>Japan</select></label>
<button style="top: 260px" onclick="said.textContent = [who.value, pin.value, rush.checked, land.value] == 'Zoe Li,hunter-22,true,Japan' ? 'Order saved' : 'Wrong'">Save</button>
<p id=said style="top: 290px"></p>"""


class Person:
    def __init__(self, page, button):
        self.page, self.code = page, page.get_by_label("Recorded task")
        page.get_by_role("button", name=button, exact=True).click()
        self.image = page.get_by_alt_text("The target application")
        expect(page.locator(".controlled")).to_be_visible(timeout=40_000)
        # The run's line moves the picture down as it appears.
        expect(page.get_by_role("status").get_by_role("button", name="Stop")).to_be_visible()

    def click(self, x, y):
        scale = self.image.evaluate("image => image.width / image.naturalWidth")
        self.image.click(position={"x": x * scale, "y": y * scale}, force=True)
        self.page.wait_for_timeout(300)

    def save(self):
        self.page.get_by_role("button", name="Stop recording").click()
        self.page.get_by_role("button", name="Save", exact=True).click(timeout=60_000)
        self.page.get_by_label("File name").fill("mine"), self.page.keyboard.press("Enter")
        expect(self.page.get_by_text("Saved as src/tasks/mine.py")).to_be_visible()
        return self.code.inner_text()


def passes(server, **more):
    server.connect()
    record = server("run_task", file_path="src/tasks/mine.py", repeat=RUNS, **more)
    while not record["finished_at"]:
        record = server("get_run_status", run_id=record["run_id"], wait=50)
    server.connection.close()
    return record["state"] == "succeeded" or print(record)


def test_a_person_clicks_and_types_holds_the_slot_and_lets_go_by_leaving(project, visit, app):
    server = gui(project)
    person = Person(visit(server, "Live view"), "Take control")
    person.click(200, 295)
    person.page.keyboard.type("open-sesame!"), person.page.keyboard.press("Backspace")
    until(lambda: person.page.wait_for_timeout(20) or app("entry.get()") == "open-sesame")
    assert "only one runs at a time" in project.cli("run_task", "Fail").stderr
    (status,) = project.root.glob("logs/mcp/2*/status.json")
    person.page.goto("about:blank")
    # Sooner than the 5 s after which a silent page loses control anyway.
    until(lambda: json.loads(status.read_bytes())["state"] == "succeeded", 4)
    assert "succeeded" in project.cli("runs").stdout
    kept = [
        path.read_bytes()
        for path in project.root.glob("logs/**/*.*")
        if path.suffix in (".log", ".json", ".jsonl")
    ]
    assert b"sesame" not in b"".join(kept)


def test_a_form_with_no_elements_and_an_icon_are_recorded(project, visit, app):
    app("label('Name', 20, 130), entry.place(x=90, y=126, width=300)")
    app("canvas.create_polygon(400, 30, 430, 45, 400, 60, fill='blue', tags='go')")
    app(
        "canvas.tag_bind('go', '<1>', lambda e: entry.get() == 'Zoe' and label('Welcome', 20, 200))"
    )
    server = gui(project, "--mcp")
    person = Person(visit(server, "Live view"), "Record")
    person.click(200, 140), person.page.keyboard.type("Zoe"), person.click(410, 45)
    expect(person.code).to_contain_text('self.expect_text("Welcome")')
    code = person.save()
    assert 'self.fill_field("Name", "Zoe")' in code and "self.expect_feature(" in code, code
    app("canvas.delete('Welcome'), entry.delete(0, 'end'), canvas.move('go', 30, 9)")
    person.page.get_by_role("button", name="Run", exact=True).click()
    expect(person.page.get_by_role("main")).to_contain_text("recording.pysucceeded")
    assert passes(server) and app("len(canvas.find_withtag('Welcome'))")
    app("canvas.delete('Welcome'), canvas.tag_unbind('go', '<1>')")
    assert project.cli("smoke", "src/tasks/mine.py").returncode == 1


@pytest.mark.skipif(WINDOWS, reason="Linux")
def test_the_demos_settings_job_is_recorded(project, visit):
    launch = [sys.executable, "-m", "ok_supervisor.demo.app"]
    project.configure(
        windows={"title": "ok-runtime demo", "launch": launch, "private_display": True},
        mcp={"port": 0},
    )
    server = gui(project, "--mcp")
    page = visit(server, "Live view")
    expect(page.get_by_role("main")).to_contain_text("will launch it")
    person = Person(page, "Record")
    person.click(510, 28), person.click(190, 185), person.click(414, 278)
    code = person.save()
    assert 'self.set_checked("Show details", True)' in code and '"Details: on"' in code, code
    assert passes(server, fresh=True)


@pytest.mark.skipif(WINDOWS, reason="Linux")
def test_a_web_form_is_recorded_by_its_elements_and_runs_in_another_size(project, visit):
    page = Path(project.write("shop.html", SHOP)).as_uri()
    options = "--no-sandbox --test-type --incognito --no-first-run --force-renderer-accessibility --user-data-dir=profile"
    window = {
        "title": "Shop",
        "launch": ["chromium", *options.split(), f"--app={page}"],
        "private_display": True,
    }
    project.configure(windows=window | {"size": [600, 400]}, mcp={"port": 0})
    project.environment["PASSWORD"] = "hunter-22"
    server = gui(project, "--mcp")
    server.connect()
    listed = server("act", steps=[{"expect": {"role": "button", "text": "Save"}}])["elements"]
    server.connection.close()
    at = {e["name"].strip(): (e["bbox"][0] + 8, e["bbox"][1] + 8) for e in listed}
    person = Person(visit(server, "Live view"), "Record")
    keys = person.page.keyboard
    person.click(*at["Customer"]), keys.type("Zoe Li"), keys.press("Tab"), keys.type("hunter-22")
    person.click(*at["Rush"]), person.click(*at["Country"])
    person.click(at["Country"][0] + 10, at["Country"][1] + 72), person.click(*at["Save"])
    code = person.save()
    assert [line.strip() for line in code.partition("run(self):\n")[2].splitlines()] == [
        'self.fill_field("Customer", "Zoe Li")',
        'self.fill_field("Password", self.secret("PASSWORD"))',
        'self.set_checked("Rush", True)',
        'self.select_option("Country", "Japan")',
        'self.click(self.expect_element("button", "Save"))',
        'self.expect_element("label", "Order saved")',
    ]
    project.configure(windows=window | {"size": [900, 640]}, mcp={"port": 0})
    assert passes(server, fresh=True)
