"""The contract that every source of elements keeps, on a page in Chromium."""

import contextlib
import csv
import json
import shutil
from pathlib import Path

import psutil
import pytest

from ok import BaseTask
from ok.test import Harness
from support import ROOT
from support.desktop import WINDOWS, until
from support.runtime import Project, alive

pytestmark = pytest.mark.skipif(WINDOWS, reason="needs Debian's Chromium")

with (ROOT / "examples/handover/stock.csv").open(encoding="utf-8", newline="") as file:
    STOCK = list(csv.reader(file))

ROWS = [
    "<tr>" + "".join(f"<{tag}>{cell}" for cell in row)
    for tag, row in zip(["th", *["td"] * 120], STOCK, strict=True)
]
# F2 adds and removes the rows after the 15th, since on Linux each slows every lookup by xa11y.
TABLE = f"""{"".join(ROWS[:16])}<script>let short; onkeydown = (event) => {{ if (event.key == "F2")
[stock.innerHTML, short] = short ? [short, ""] : [{json.dumps("".join(ROWS))}, stock.innerHTML] }}</script>"""
PAGE = f"""<!doctype html><meta charset=utf-8><title>Page</title>
<script>const say = (text) => console.log("said " + text)</script>
<p><label>Имя <input value="Жанна"></label> <label>Key <input type=password value=hunter22></label>
<label>Short <input maxlength=3></label> <label>Round <input size=3 onblur="value = parseInt(value)"></label>
<p><label><input type=checkbox checked> Ticked</label> <label><input type=checkbox> Empty</label>
<label><input type=checkbox id=half> Half</label> <script>half.indeterminate = true</script>
<label>Size <select>{"".join(f"<option>Size {n}" for n in range(60))}</select></label>
<p><button aria-label=Settings onclick="say('gear')">⚙</button> <button disabled onclick="say('off')">Off</button>
<button hidden>Hidden</button> <button>Twin</button> <button>Twin</button>
<button onclick="setTimeout(() => late.disabled = false, 700)">Arm</button>
<button id=late disabled onclick="say('late')">Late</button>
<p style="position:relative"><button onclick="say('under')">Under</button>
<span role=img aria-label=veil style="position:absolute;inset:0;background:#8888" onclick="say('veil')"></span>
<table id=stock cellpadding=50>{TABLE}</table><button onclick="say('far')">Far</button>"""
USE = {
    "atspi": "from ok_worker.elements.atspi import AtSpi as Source",
    "xa11y": "from ok_worker.elements.xa11y_source import Xa11y as Source",
}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    root = tmp_path_factory.mktemp("page") / "p"
    shutil.copytree(ROOT / "examples/orders", root, ignore=shutil.ignore_patterns("logs"))
    with contextlib.closing(Project(root)) as project:
        project.write("shop.html", PAGE)
        server = project.serve()
        server.result("self.expect_element('button', 'Arm', time_out=30)")
        yield server


@pytest.fixture(params=USE)
def run(browser, request):
    def run(body):
        choose = "self.executor.elements.close(); self.executor.elements._source = Source()"
        return browser.run(
            body,
            top=USE[request.param],
            reset_to_start=choose,
            on_destroy="self.executor.elements.close()",
        )

    run.source = request.param
    return run


def said(server):
    log = (server.project.root / "logs/target.log").read_text("utf-8")
    return [line.split('"said ')[1].split('"')[0] for line in log.splitlines() if '"said ' in line]


def test_showing_elements_have_their_states_and_places_and_a_password_has_no_value(run):
    record = run("""
        fields = {e.name: e.value for e in self.find_elements("textbox")}
        ticks = {e.name: e.checked for e in self.find_elements("checkbox")}
        buttons = {e.name: e.enabled for e in self.find_elements("button")}
        return [fields, ticks, buttons, self.find_element("button", "arm").contains(self.find_text("Arm").scale(0.3))]""")
    assert record["state"] == "succeeded", record
    fields, ticks, buttons, in_place = record["result"]
    assert fields == {"Имя": "Жанна", "Key": None, "Short": "", "Round": ""} and in_place
    assert ticks == {"Ticked": True, "Empty": False, "Half": None}
    assert buttons["Settings"] and not buttons["Off"] and not {"Hidden", "Far"} & buttons.keys()


def test_a_click_waits_until_it_is_enabled_and_never_lands_on_anything_else(run, browser):
    before = len(said(browser))
    for name, words in [("Off", "disabled"), ("Twin", "2 places"), ("Under", "covers it")][
        : 2 + (run.source == "atspi")
    ]:
        record = run(
            f"self.executor.settings = self.executor.settings.model_copy(update={{'wait_until_timeout': 3}})\nself.click(self.expect_element('button', {name!r}))"
        )
        assert words in json.dumps([record["error"], record["failure"]]), record
    record = run("""
        self.click(self.expect_element("button", "Arm"))
        self.click(self.expect_element("button", "Late"))
        gear = self.expect_element("button", "Settings")
        self.scroll_relative(0.5, 0.8, -8), self.expect_gone(text="Twin")
        try:
            self.click(gear)
        finally:
            self.scroll_relative(0.5, 0.8, 30), self.expect_text("Arm"), self.sleep(0.7)""")
    assert "could not be clicked" in record["error"] and said(browser)[before:] == ["late"]


def test_a_table_comes_out_whole(run):
    assert run("return self.read_table()")["result"] == STOCK[:16]
    record = run("""
        self.send_key("f2")
        try:
            return self.wait_until(lambda: len(rows := self.read_table()) > 16 and rows, 40)
        finally:
            self.send_key("f2"), self.wait_until(lambda: len(self.read_table()) == 16, 40)""")
    assert record["result"] == STOCK, record


def test_a_hung_application_costs_a_lookup_no_more_than_its_time_out(run, browser):
    chromium = min(
        (p for p in browser.descendants() if p.name() == "chromium"), key=psutil.Process.create_time
    )
    record = run(f"""
        self.expect_element("button", "Arm")
        os.kill({chromium.pid}, 19)
        began = time.monotonic()
        try:
            self.expect_element("button", "Arm", time_out=1)
        finally:
            print("took", time.monotonic() - began < 3), os.kill({chromium.pid}, 18)""")
    assert "does not answer" in record["failure"]["seen"][0]
    assert "took True" in Path(record["log_path"]).read_text()


def test_verbs_on_elements_confirm_their_effect(browser):
    steps = [
        ["fill_field", "Имя", "Zoë"],
        ["fill_field", "Key", "other"],
        ["select_option", "Size", "Size 55"],
        ["read_field", "Имя"],
        ["read_field", "Size"],
        ["is_checked", "Ticked"],
        ["fill_field", "Имя", "Жанна"],
    ]
    answer = browser("act", steps=[{"do": step} for step in steps])
    assert [each["result"] for each in answer["found"]] == ["Zoë", "Size 55", True], answer
    assert 'self.select_option("Size", "Size 55")' in answer["code"]
    for body, words in [
        ("self.fill_field('Short', 'ABCDE', time_out=1)", "did not take"),
        ("self.is_checked('Half', time_out=1)", "could not be told"),
        ("self.read_field('Key')", "A password never is"),
    ]:
        assert words in browser.run(body)["error"]
    browser.result("self.fill_field('Short', '')")


def test_a_screenshot_lists_the_controls_and_a_test_can_use_them(browser):
    shot = browser("screenshot", elements=True)
    assert "hunter22" not in json.dumps(shot)
    (gear,) = [each for each in shot["elements"] if each["name"] == "Settings"]
    with contextlib.closing(Harness({}, browser.project.root)) as harness:
        harness.set_image(shot["path"])
        task = harness.task(BaseTask)
        assert task.expect_element("button", "Settings").bbox == gear["bbox"]
        assert task.is_checked("Ticked") and not task.is_checked("Empty")
        task.click(task.expect_element("button", "Settings")), task.set_checked("Empty")
        assert [each["action"] for each in harness.inputs] == ["click", "set_checked"]
    record = browser.run(
        "self.click(self.expect_element('button', 'Settings'))\nassert self.find_element('checkbox', 'Ticked').checked"
    )
    assert (done := browser.project.cli("replay", record["run_id"])).returncode == 0, done
    assert "controls are showing" in browser.project.cli("doctor").stdout


def test_what_is_unclear_is_not_guessed_and_a_reformatted_secret_is_not_recorded(project):
    shutil.copytree(ROOT / "examples/orders", project.root, dirs_exist_ok=True)
    project.write(
        "shop.html",
        """<p><input type=checkbox> <span>Apples</span> <input type=checkbox> <span>Pears</span>
        <p><span>Owner</span> <input aria-label=Search>
        <p><input aria-label=Card oninput="value = value.replace(/(\\d{4})(?=\\d)/g, '$1 ')">
        <div contenteditable role=textbox aria-label=Letter>Dear Bob,<div>pay <b>100</b></div></div>
        <table><tr><th>Item<th>Done<tr><td>"Big" box<td><input type=checkbox checked></table>""",
    )
    project.environment["CARD"] = "4111222233334444"
    server = project.serve()
    server.result("self.expect_element('textbox', 'Letter', time_out=30)")  # as Chromium starts
    assert server.result("return self.read_field('Letter')") == "Dear Bob,\npay 100"
    assert server.result("return self.read_table()[1]") == ['"Big" box', "☑"]
    for body in (
        "set_checked('Apples'",
        "fill_field('Owner', 'Zed'",
        "fill_field('Card', self.secret('CARD')",
    ):
        assert server.run(f"self.{body}, time_out=1)")["state"] == "failed"
    record = server.run(
        "self.set_checked('Pears')\nself.find_elements('textbox')\nreturn [e.checked for e in self.find_elements('checkbox')]"
    )
    assert record["result"] == [False, True, True]
    trace = Path(record["artifact_directory"], "trace.jsonl").read_text("utf-8")
    assert "2222 3333" not in trace + json.dumps(server("screenshot", elements=True))


def test_the_buses_end_with_a_supervisor_that_is_killed(project):
    project.configure(
        windows={"exe": "galculator", "launch": ["galculator"], "private_display": True}
    )
    server = project.serve()
    server.result("self.expect_element('menuitem', 'File')")
    folder = str(Path(server("get_runtime_status")["private_display"]["XAUTHORITY"]).parent)

    def uses_it(process):
        with contextlib.suppress(psutil.Error):
            return process.environ().get("XDG_RUNTIME_DIR") == folder

    buses = list(filter(uses_it, psutil.process_iter()))
    assert len(buses) >= 3
    server.kill()
    until(lambda: not any(map(alive, buses)))


def test_the_orders_example_saves_exactly_its_rows(project):
    shutil.copytree(ROOT / "examples/orders", project.root, dirs_exist_ok=True)
    assert (done := project.cli("run_task", "EnterOrdersTask")).returncode == 0, done
    log = (project.root / "logs/target.log").read_text("utf-8")
    saved = [
        json.loads(line.split('"order ')[1].rpartition('", source')[0])
        for line in log.splitlines()
        if '"order ' in line
    ]
    with (project.root / "orders.csv").open(encoding="utf-8", newline="") as file:
        assert saved == list(csv.reader(file))[1:]


def test_the_handover_example_and_a_sheet_that_is_read_through_the_clipboard(project):
    shutil.copytree(ROOT / "examples/handover", project.root, dirs_exist_ok=True)
    project.environment["XDG_CONFIG_HOME"] = project.environment["XDG_DATA_HOME"] = str(
        project.root / "home"
    )
    server = project.serve()
    assert server.result("return self.read_table()") == STOCK
    record = server("run_task", task_id="src.tasks.report_stock.ReportStockTask", wait=50)
    report = Path(record["artifact_directory"], "report.txt").read_text("utf-8")
    assert report == f"{STOCK[-1][0]} is the last of 120 items.\n"


def test_a_field_that_changes_its_text_on_losing_the_focus_fails_the_run(browser):
    fill = (
        "self.scroll_to('Short')\nself.fill_field('Round', {!r})\nself.fill_field('Short', 'abc')"
    )
    assert browser.run(fill.format("7"))["state"] == "succeeded"
    assert "no longer holds" in str(browser.run(fill.format("7.5"))["failure"])


@pytest.mark.parametrize("scale", ["1", "2"])
def test_a_drop_down_that_can_be_typed_in_is_filled_and_read(project, scale):
    window = {"exe": "mousepad", "launch": ["mousepad"], "private_display": True}
    window["display_size"] = [2560, 1600]
    project.configure(windows=window | {"env": {"HOME": str(project.root), "GDK_SCALE": scale}})
    body = "self.send_key('ctrl+r'), self.fill_field('Search for', 'colour')"
    assert project.serve().result(f"{body}\nreturn self.read_field('Search for')") == "colour"


def test_a_paste_that_a_field_truncates_raises(run):
    paste = 'self.fill_field("Short", ""), self.paste_text({!r}, time_out=3)'.format
    assert "does not hold all of the text" in str(run(paste("ABCDE"))["failure"])
    assert run(paste("Жук"))["state"] == "succeeded"
    run('self.fill_field("Short", "")')
