"""Reads and scrolls that must change nothing, and must not take slowness for a result."""

import contextlib
import sys

import pytest

from conformance.applications import open_project, open_subject, serve_target
from conformance.oracle import Oracle
from conformance.pages import assert_succeeded, describe_failure
from support.desktop import App, until
from support.tk_form import FORM

LONG_FORM = """
form.place_forget(), table.place_forget()
page = tk.Canvas(root, yscrollincrement=32, highlightthickness=0)
page.place(relwidth=1, relheight=1)
content = tk.Frame(page)
page.create_window(0, 0, window=content, anchor="nw")
controls = []
for index in range(40):
    control = (ttk.Spinbox if index % 2 else ttk.Combobox)(content, values=[39, 40, 41], width=40)
    control.set(40), controls.append(control), control.grid(row=index, column=1, pady=4)
    tk.Label(content, text=f"Amount {index}").grid(row=index, column=0, padx=10)
tk.Label(content, text="Signature").grid(column=0)
root.update(), page.configure(scrollregion=page.bbox("all"))
root.bind_all("<MouseWheel>", lambda event: page.yview_scroll(-1 if event.delta > 0 else 1, "units"))
root.bind_all("<Button-4>", lambda event: page.yview_scroll(-1, "units"))
root.bind_all("<Button-5>", lambda event: page.yview_scroll(1, "units"))
"""
SLOW_WHEEL = """
import time
for sequence in ("<MouseWheel>", "<Button-5>"):
    table.bind(sequence, lambda event: time.sleep(0.9))
"""
SLOW_COPY = """
copy_text = lambda: (root.clipboard_clear(), root.clipboard_append(name.get()))
name.bind("<<Copy>>", lambda event: root.after(4000, copy_text) and "break")
name.focus_force(), name.selection_range(0, "end")
"""
SLOW_LIST = """
import time
clicks = []
country.bind("<Button-1>", lambda event: (clicks.append(event.x), time.sleep(1)))
"""
MOVING_LABEL = """
progress = tk.Label(root, text="Uploading")
progress.place(x=400, y=300)
root.bind("<F2>", lambda event: (popup(), progress.place(x=100, y=50)))
"""
COUNTER = """
import pathlib, time
print("Part     Count\\nBolt     35\\nWasher   48")
try:
    time.sleep(600)
except KeyboardInterrupt:
    pathlib.Path("interrupted").touch()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, display):
    with open_project(tmp_path_factory.mktemp("desktop") / "project") as project:
        project.environment |= display.environment
        project.configure(windows={"title": "Hazards"})
        yield project.serve()


@pytest.fixture
def open_form(display):
    with contextlib.closing(App(display, "Hazards")) as app:
        yield lambda code: (app(f"exec({FORM + code!r}, globals())"), app)[1]


def test_scrolling_changes_no_drop_down_or_number_field(server, open_form):
    form = open_form(LONG_FORM)
    assert_succeeded(server.run("self.expect_text('Amount 1')\nself.scroll_to('Signature')"))
    assert form("[control.get() for control in controls]") == ["40"] * 40


def test_a_slow_repaint_is_not_the_end_of_a_table(server, open_form):
    form = open_form(SLOW_WHEEL)
    rows = server.result("return self.read_table([10, 390, 454, 160])")
    assert [row[0] for row in rows[1:]] == form("[row[0] for row in ROWS]")


def test_a_list_that_opens_late_is_clicked_once(server, open_form):
    form = open_form(SLOW_LIST)
    assert_succeeded(server.run("self.select_option('Country', 'Canada')"))
    assert form("[country.get(), len(clicks)]") == ["Canada", 1]


def test_copy_text_waits_for_its_timeout(server, open_form):
    open_form(SLOW_COPY)
    assert server.result("return self.copy_text()") == "old text"


def test_text_that_has_moved_under_a_dialog_has_not_gone(server, open_form):
    open_form(MOVING_LABEL)
    record = server.run("""
        self.expect_text('Uploading')
        self.send_key('f2')
        self.expect_text('Update available')
        self.expect_gone(text='Uploading', time_out=2)""")
    assert "a dialog or menu hides" in describe_failure(record)


def test_read_table_does_not_interrupt_a_terminal(tmp_path):
    with open_project(tmp_path / "project") as project:
        program = [sys.executable, str(project.write("report.py", COUNTER))]
        command = ["xterm", "-fa", "DejaVu Sans Mono", "-fs", "12", "-T", "Report", "-e", *program]
        server = serve_target(project, {"title": "Report", "launch": command})
        rows = server.result(
            "self.expect_text('Washer', contains=True)\nreturn self.read_table([0, 0, 400, 200])"
        )
        assert rows == [["Part", "Count"], ["Bolt", "35"], ["Washer", "48"]]
        assert not (project.root / "interrupted").exists()
        server.result("self.send_key('ctrl+c')")
        until((project.root / "interrupted").exists)


def test_read_table_selects_no_row_of_a_grid(tmp_path):
    with (
        contextlib.closing(Oracle()) as oracle,
        open_subject(
            tmp_path / "project", oracle, "ag_grid-chromium", uses_elements=True
        ) as server,
    ):
        record = server.run(
            "self.expect_element('cell', 'Carla')\nreturn self.read_table([24, 24, 520, 420])",
            wait=50,
        )
        while not record["finished_at"]:
            record = server.finish(record)
        assert oracle.send_command("get_values") == {"selected": []}
