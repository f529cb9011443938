"""`Locator`, `in_row`, `expect_cell` and `expect_any`, in tasks, in `act` and in replays."""

import pytest

from conformance.pages import assert_succeeded, describe_failure, open_browser
from conformance.trials import list_application_processes

STOCK = (
    """<table><tr><th>Part<th>Price<th>Quantity<th>Spare<th>Action"""
    + "".join(
        f"""<tr><td>{part}<td>{price}<td><input size=6 id={part} autocomplete=off>
    <td><input type=checkbox onchange="report('spare {part}')">
    <td><button onclick="report(`order ${{{part}.value}} {part}`); result.textContent = 'Ordered'">Order</button>"""
        for part, price in (("Nut", 12), ("Bolt", 35), ("Washer", 48))
    )
    + """</table><p><label>Remark <input id=remark autocomplete=off style='margin: 0 30px'></label>
<p><label><input type=checkbox id=urgent> Urgent</label><p id=result>"""
)


@pytest.fixture(scope="module", params=[True, False], ids=["elements", "pixels"])
def browser(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("locators") / "project"
    with open_browser(directory, "chromium", uses_elements=request.param) as browser:
        yield browser


@pytest.fixture
def stock(browser):
    browser.load_page(STOCK)
    return browser


def format_button(browser, box):
    return (
        f"Locator(role='button', name='Order', box={box})"
        if browser.uses_elements
        else f"Locator(text='Order', box={box})"
    )


def test_cells_rows_and_outcomes_work_and_replay(stock):
    record, events = stock.run_task(f"""
        self.fill_field(self.expect_cell(row='Bolt', column='Quantity'), 5)
        self.click({format_button(stock, "in_row('Bolt')")})
        outcome, box = self.expect_any(refused=Locator(text='Refused'), ordered=Locator(text='Ordered'))
        return [outcome, box.name, self.expect_cell(row='Washer', column='Price').name]""")
    assert_succeeded(record)
    assert (record["result"], events) == (["ordered", "Ordered", "48"], ["order 5 Bolt"])
    project = stock.server.project
    assert (replay := project.cli("replay", record["run_id"])).returncode == 0, replay.stdout
    path = project.root / "attempt.py"
    path.write_text(path.read_text().replace("in_row('Bolt')", "in_row('Nut')"))
    assert project.cli("replay", record["run_id"]).returncode == 1


def test_a_label_may_touch_its_field(browser):
    browser.load_page(STOCK.replace("margin: 0 30px", ""))
    for text in ("At once", "By noon"):
        assert_succeeded(browser.run_task(f"self.fill_field('Remark', '{text}')")[0])
    assert browser.evaluate("remark.value") == "By noon"


def test_a_label_may_touch_its_drop_down(browser):
    browser.load_page(
        "<p><label>Country <select id=country><option>Japan<option>France</select></label>"
    )
    assert_succeeded(browser.run_task("self.select_option('Country', 'France')")[0])
    assert browser.evaluate("country.value") == "France"


def test_a_checkbox_is_set_through_its_cell(stock):
    record, events = stock.run_task(
        "self.set_checked(self.expect_cell(row='Bolt', column='Spare'))"
    )
    assert_succeeded(record)
    assert events == ["spare Bolt"]


@pytest.mark.parametrize("control", ["Locator(label={!r})", "self.expect_text({!r})"])
def test_verbs_take_a_locator_or_a_box(stock, control):
    record, _ = stock.run_task(f"""
        self.fill_field({control.format("Remark")}, 'By noon')
        self.set_checked({control.format("Urgent")})
        return [self.read_field({control.format("Remark")}), self.is_checked({control.format("Urgent")})]""")
    assert_succeeded(record)
    assert record["result"] == stock.evaluate("[remark.value, urgent.checked]") == ["By noon", True]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("self.expect_any(1, a=Locator(text='Nut'), b=Locator(text='Bolt'))", "a and b both match"),
        (
            "self.expect_any(1, a=Locator(text='Saved'), b=Locator(text='Refused'))",
            "did not appear",
        ),
        ("self.expect_cell(row='Screw', column='Price', timeout=1)", '"Screw"'),
        ("self.expect_cell(row='Bolt', column='Weight', timeout=1)", '"Weight"'),
        ("self.click(Locator(text='Order'))", "in 3 places"),
    ],
)
def test_an_ambiguous_or_missing_target_raises(stock, code, message):
    record, events = stock.run_task(code)
    assert events == []
    assert message in describe_failure(record)


def test_a_cell_that_is_aligned_unlike_its_header_is_in_its_own_column(browser):
    browser.load_page("""<style>td + td {text-align: right; width: 160px}</style>
    <table><tr><th>Part<th>Quantity<th>Price<tr><td>Washer<td>77<td>310</table>""")
    code = "return [self.expect_cell(row='Washer', column=name).name for name in ('Quantity', 'Price')]"
    assert browser.run_task(code)[0]["result"] == ["77", "310"]


def test_a_row_does_not_include_the_other_lines_of_its_list_item(browser):
    browser.load_page("""<ul><li><p><span style="margin-right: 80px">Nut</span>
    <button onclick="report('Nut')">Order</button><p><span>Bolt</span></ul>""")
    record, events = browser.run_task(f"self.click({format_button(browser, "in_row('Bolt')")})")
    assert (record["state"], events) == ("failed", [])


def test_a_header_belongs_to_the_table_of_its_row(browser):
    browser.load_page("""<table><tr><th>Customer<th>Balance<tr><td>Annabel<td>120</table>
    <table style="margin-top: 30px"><tr><th>Supplier<th>Telephone<tr><td>Acme<td>5551234</table>""")
    record, _ = browser.run_task(
        "return self.expect_cell(row='Acme', column='Balance', timeout=2).name"
    )
    assert "Balance" in describe_failure(record)


def test_act_takes_the_same_locators(stock):
    button = {"text": "Order", "box": {"in_row": "Nut"}} | (
        {"role": "button"} if stock.uses_elements else {}
    )
    steps = [
        {"do": ["fill_field", {"cell": {"row": "Nut", "column": "Quantity"}}, "7"]},
        {"click": {"label": "Urgent"}},
        {"click": button},
        {"expect_any": {"ordered": {"text": "Ordered"}, "refused": {"text": "Refused"}}},
    ]
    answer = stock.server("act", steps=steps)
    assert answer["state"] == "succeeded", answer
    assert stock.evaluate("[events, urgent.checked]") == [["order 7 Nut"], True]
    stock.load_page(STOCK)
    record, events = stock.run_task(answer["code"])
    assert (record["state"], events) == ("succeeded", ["order 7 Nut"])


def test_a_frozen_screen_is_not_taken_for_a_still_one(browser):
    browser.load_page("""<div id=spacer></div><style>button {display: block; height: 40px; width: 120px}</style>
    <button onclick="report('discard')">Discard</button><button onclick="report('save')">Save</button>
    <script>onmousemove = ({clientX}) => clientX > 10 && (spacer.style.height = "40px")</script>""")
    pids = [process.pid for process in list_application_processes(browser.server)]
    _, events = browser.run_task(f"""
        import psutil, signal, threading
        box, processes = self.expect_text('Save'), list(filter(psutil.pid_exists, {pids}))
        send_signal = lambda number: [os.kill(pid, number) for pid in processes]
        send_signal(signal.SIGSTOP), threading.Timer(1.5, send_signal, [signal.SIGCONT]).start()
        self.click(box)
        self.sleep(2)""")
    assert events in ([], ["save"])
