"""Pages on which input could reach something other than what it names, in both browsers."""

import json

import pytest

from conformance.applications import BROWSERS
from conformance.pages import assert_succeeded, describe_failure, open_browser

SAVE = "self.click(self.expect_element('button', 'Save'))"
COVERED_BUTTON = """<p><button onclick="top.eval('report(`save`)')">Save</button>
<div style="position: fixed; inset: 0 0 auto; height: 140px; background: #445" id=bar>
<button style="width: 60%; height: 100%" onclick="top.eval('report(`discard`)')">Discard all</button></div>"""
ROWS = """<table id=table></table><script>
let names = ["Ann", "Bob", "Cleo", "Dana"];
table.innerHTML = names.map(() => "<tr><td><td><button>Delete</button>").join("");
const render = () => names.forEach((name, index) => table.rows[index].cells[0].textContent = name);
const rotate = () => { names.push(names.shift()); render(); };
table.onclick = ({target}) => target.matches("button") && report(target.closest("tr").cells[0].textContent);
render();
</script>"""
MODAL = """<p>Total due<p><button onclick="report('save')">Save</button>
<dialog id=modal style="top: 0; margin: 0; width: 400px; height: 300px"><button>Close</button></dialog>"""
TOWN = """<label>Town <input id=town autocomplete=off></label> <label><input type=checkbox> Rush</label>
<p><button id=save onclick="report(town.value)">Save</button>"""


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("hazards") / "project", request.param) as browser:
        yield browser


def build_select(*options):
    return f"""<label>Unit <select onchange="report(this.value)">{"".join(f"<option>{o}" for o in options)}</select></label>"""


def test_a_list_stays_open_before_any_key_has_been_sent(browser):
    browser.load_page(build_select("kW", "MW"))
    record, events = browser.run_task("self.select_option('Unit', 'MW')")
    assert (record["state"], events) == ("succeeded", ["MW"])


@pytest.mark.parametrize("is_in_frame", [False, True])
def test_a_button_under_a_bar_is_not_clicked(browser, is_in_frame):
    escaped = COVERED_BUTTON.replace('"', "&quot;")
    frame = f'<iframe width=600 height=300 srcdoc="{escaped}"></iframe>'
    browser.load_page(frame if is_in_frame else COVERED_BUTTON)
    record, events = browser.run_task(SAVE)
    assert events == []
    assert "Discard all" in describe_failure(record)


def test_a_click_waits_for_a_bar_to_go(browser):
    browser.load_page(COVERED_BUTTON)
    browser.evaluate("setTimeout(() => bar.remove(), 1500)")
    record, events = browser.run_task(SAVE)
    assert (record["state"], events) == ("succeeded", ["save"])


def test_a_click_waits_for_a_menu_to_fade_out(browser):
    browser.load_page("""<p><button onclick="report('save')">Save</button>
    <div id=backdrop style="position: fixed; inset: 0; background: #0004; transition: opacity .6s">
    <button style="margin: 200px" onclick="backdrop.ariaHidden = true; backdrop.style.opacity = 0;
    setTimeout(() => backdrop.remove(), 600)">Done</button></div>""")
    record, events = browser.run_task(f"self.click(self.expect_element('button', 'Done'))\n{SAVE}")
    assert (record["state"], events) == ("succeeded", ["save"])


@pytest.mark.parametrize(
    "code",
    [
        "self.expect_element('button', 'Save', time_out=1)",
        "self.find_text('Total due')",
        "self.expect_gone(text='Total due', time_out=1)",
    ],
)
@pytest.mark.parametrize("method", ["showModal", "show"])
def test_what_a_dialog_hides_is_neither_present_nor_absent(browser, code, method):
    browser.load_page(MODAL)
    browser.evaluate(f"modal.{method}()")
    record, _ = browser.run_task(f"self.expect_element('button', 'Close')\n{code}")
    assert code in json.dumps(record["failure"])


@pytest.mark.parametrize(
    "lookup",
    [
        "self.expect_element('button', 'Delete', box=right_of('Bob'))",
        "self.expect_element('button', 'Delete', box=in_row('Bob'))",
        "self.expect_text('Delete', box=right_of('Bob'))",
    ],
)
def test_a_box_follows_its_row_after_a_sort(browser, lookup):
    browser.load_page(ROWS + "<script>onkeydown = rotate</script>")
    record, events = browser.run_task(
        f"box = {lookup}\nself.send_key('f2', after_sleep=0.3)\nself.click(box)"
    )
    assert (record["state"], events) == ("succeeded", ["Bob"])


def test_a_sort_during_the_press_cancels_the_click(browser):
    browser.load_page(
        ROWS + "<script>addEventListener('pointerdown', rotate, {once: true})</script>"
    )
    record, events = browser.run_task(
        "self.click(Locator(role='button', name='Delete', box=in_row('Bob')))"
    )
    assert (record["state"], events) == ("succeeded", ["Bob"])


def test_a_sort_just_before_the_release_fails_the_run(browser):
    browser.load_page(ROWS + "<script>addEventListener('pointerup', rotate, {once: true})</script>")
    record, events = browser.run_task(
        "self.click(self.expect_element('button', 'Delete', box=right_of('Bob')))"
    )
    assert events == ["Cleo"]
    assert "may have acted on another row" in describe_failure(record)


def test_the_point_is_chosen_after_a_popup_handler_has_run(browser):
    browser.load_page("""<div id=offer hidden style="height: 50px">Special offer</div>
    <div style="height: 50px"><button onclick="report('delete')">Delete</button></div>
    <div style="height: 50px"><button onclick="report('keep')">Keep</button></div>
    <script>onkeydown = () => offer.hidden = true; offer.hidden = false</script>""")
    record, events = browser.run_task("""
        box = self.find_text('Delete')
        self.add_popup_handler(lambda box: self.send_key('esc'), text='Special offer')
        self.click(box)""")
    assert (record["state"], events) == ("succeeded", ["delete"])


@pytest.mark.parametrize(
    "submit", [SAVE, "self.send_key('tab', after_sleep=0.3); self.send_key('enter')"]
)
def test_a_value_that_is_completed_on_blur_is_not_submitted(browser, submit):
    browser.load_page(TOWN + "<script>town.onblur = () => town.value = 'Bath Road'</script>")
    record, events = browser.run_task(f"self.fill_field('Town', 'Bath')\n{submit}")
    assert events == []
    assert "expected=" in describe_failure(record)


def test_a_value_that_a_slow_blur_handler_changes_is_not_submitted(browser):
    script = "for (const end = Date.now() + 1000; Date.now() < end; ); town.value = 'Bath Road'"
    browser.load_page(f"{TOWN}<script>town.onblur = () => {{ {script} }}</script>")
    record, events = browser.run_task(f"self.fill_field('Town', 'Bath')\n{SAVE}")
    assert (record["state"], events) == ("failed", [])


def test_expected_accepts_a_drop_down_that_resets(browser):
    browser.load_page(
        build_select("Add a unit", "MW")
        + "<script>onchange = ({target}) => target.selectedIndex = 0</script>"
    )
    record, events = browser.run_task("self.select_option('Unit', 'MW', expected='Add a unit')")
    assert (record["state"], events) == ("succeeded", ["MW"])


def test_expected_accepts_a_field_that_reformats(browser):
    browser.load_page(
        TOWN + "<script>town.onblur = () => town.value = town.value.toUpperCase()</script>"
    )
    record, events = browser.run_task(f"self.fill_field('Town', 'Bath', expected='BATH')\n{SAVE}")
    assert (record["state"], events) == ("succeeded", ["BATH"])


def test_a_value_that_is_overwritten_just_before_the_release_fails_the_run(browser):
    browser.load_page(TOWN + "<script>save.onpointerup = () => town.value = 'Leeds'</script>")
    record, events = browser.run_task(
        f"self.set_checked('Rush')\nself.fill_field('Town', 'Bath')\n{SAVE}"
    )
    assert events == ["Leeds"]
    assert "may have acted on another value" in describe_failure(record)


@pytest.mark.parametrize("value", ["", "York", "BATH, UK", "17"])
def test_a_submit_may_change_its_own_form(browser, value):
    script = f"town.value = 'York'; save.addEventListener('click', () => town.value = '{value}')"
    browser.load_page(f"{TOWN}<script>{script}</script>")
    record, events = browser.run_task(
        f"self.set_checked('Rush')\nself.fill_field('Town', 'Bath')\n{SAVE}"
    )
    assert (record["state"], events) == ("succeeded", ["Bath"])


def test_a_choice_that_a_reloaded_list_has_lost_is_not_submitted(browser):
    browser.load_page("""<label>Size <select id=size><option>Any<option>Large</select></label>
    <p><button onclick="report(size.value)">Save</button>
    <script>size.onchange = () => setTimeout(() => size.innerHTML = "<option>Any<option>Large", 1500)</script>""")
    record, events = browser.run_task(f"self.select_option('Size', 'Large')\nself.sleep(2)\n{SAVE}")
    assert events == []
    assert 'no longer shows the option "Large"' in describe_failure(record)


def test_an_icon_is_part_of_a_label(browser):
    browser.load_page("<p>❌ Passed")
    record, _ = browser.run_task("""
        self.expect_element('label', '❌ Passed')
        self.expect_element('label', '✅ Passed', time_out=1)""")
    assert '"✅ Passed" did not appear' in describe_failure(record)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["kW", "mW"], "MW"), (["kW", "MW", *range(60), "MW"], "2 options")],
    ids=["another case", "repeated"],
)
def test_an_option_must_match_exactly_and_once(browser, options, message):
    browser.load_page(build_select(*options))
    record, events = browser.run_task("self.select_option('Unit', 'MW', time_out=2)")
    assert events == []
    assert message in describe_failure(record)


def test_a_right_to_left_label_belongs_to_the_field_on_its_left(browser):
    browser.load_page(
        "<p dir=rtl><span>رقم</span> <input id=number> <span>اسم</span> <input id=person>"
    )
    assert_succeeded(browser.run_task("self.fill_field('اسم', 'ليلى')")[0])
    assert browser.evaluate("[number.value, person.value]") == ["", "ليلى"]


def test_a_list_that_opens_late_is_clicked_once(browser):
    browser.load_page("""<div id=field role=combobox aria-label=Size tabindex=0 style="border: 1px solid; width: 200px">Small</div>
    <div id=list role=listbox hidden><div role=option>Small</div><div role=option>Large</div></div><script>
    field.onclick = () => { report("toggle"); setTimeout(() => list.hidden = !list.hidden, 1200); };
    list.onclick = ({target}) => { report(field.textContent = target.textContent); list.hidden = true; };
    </script>""")
    record, events = browser.run_task("self.select_option('Size', 'Large')")
    assert (record["state"], events) == ("succeeded", ["toggle", "Large"])


@pytest.mark.parametrize(
    ("role", "html"),
    [
        ("tab", "<div role=tablist><button role=tab id=target>Next</button></div>"),
        (
            "tab",
            "<div role=tablist style='padding: 9px'><span role=tab id=target>Next</span></div>",
        ),
        ("button", "<button aria-pressed=false id=target>Next</button>"),
        (
            "button",
            "<style>button:active {transform: translateY(4px)}</style><button id=target>Next</button>",
        ),
        (
            "heading",
            "<style>div:active {background: #9bd; transform: scale(.98)}</style>"
            "<div id=target style='height: 400px'><h2 style='width: 80px'>Next</h2></div>",
        ),
        (
            "button",
            "<button id=target onmousedown='this.before(document.createElement(`h1`), `Error`, document.createElement(`hr`))'>Next</button>",
        ),
    ],
    ids=["tab", "unpadded tab", "toggle", "sinks", "card shrinks", "shifts on press"],
)
def test_a_control_is_pressed_once_and_clicked_once(browser, role, html):
    script = "for (const type of ['pointerdown', 'click']) target.addEventListener(type, () => report(type))"
    browser.load_page(f"{html}<script>{script}</script>")
    record, events = browser.run_task(f"self.click(Locator(role='{role}', name='Next'))")
    assert_succeeded(record)
    assert events == ["pointerdown", "click"]


def test_a_press_that_replaces_its_button_is_not_repeated(browser):
    browser.load_page(
        """<p onmousedown="report('bold'); this.innerHTML = this.innerHTML"><button>Bold</button>"""
    )
    _, events = browser.run_task("self.click(Locator(role='button', name='Bold'))")
    assert events == ["bold"]


@pytest.mark.parametrize(
    ("html", "message"),
    [
        (
            "<div role=button aria-label=Save style='width: 200px; padding: 9px; text-align: center'>"
            "<button onclick='report(`delete`)'>Delete</button></div>",
            '"Delete" is at its centre',
        ),
        (
            "<div onclick='report(`container`)'><button style='pointer-events: none'>Save</button></div>",
            "Save",
        ),
    ],
    ids=["inner control", "inert"],
)
def test_a_button_whose_centre_is_not_its_own_is_not_clicked(browser, html, message):
    browser.load_page(html)
    record, events = browser.run_task(SAVE)
    assert events == []
    assert message in describe_failure(record)
