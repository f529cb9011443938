"""The verbs, the clipboard and pop-up handlers, on a form that has no elements."""

import contextlib
import sys
from pathlib import Path

import pytest

from ok_worker.vision.images import read_image
from support.desktop import WINDOWS, App
from support.runtime import Project, task_source
from support.tk_form import FORM

HANDLER = "self.add_popup_handler(lambda box: self.click(self.expect_text('Later')), text='Update available', times=2)\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory, display):
    with contextlib.closing(
        Project(tmp_path_factory.mktemp("form") / "p", display.environment)
    ) as project:
        project.configure(windows={"title": "the form"})
        yield project.serve()


@pytest.fixture
def form(display):
    with contextlib.closing(App(display, "the form")) as app:
        app(f"exec({FORM!r}, globals())")
        yield app


@pytest.mark.same_everywhere
def test_a_form_is_filled_in_and_checked_and_the_run_replays(server, form):
    form("root.clipboard_clear(), root.clipboard_append('the person’s own')")
    record = server.run("""
        self.fill_field("Name", "Zoë 李 O0l1I")
        self.fill_field("Password", "hünter22")
        self.fill_field("Note", "two\\nlines")
        self.select_option("Country", "Japan")
        self.set_checked("Rush", True)
        self.set_checked("Gift wrap", False)
        self.set_checked("Rush", True)
        assert self.read_field("Name") == "Zoë 李 O0l1I" and self.read_field("Code") == ""
        assert self.is_checked("Rush") and not self.is_checked("Gift wrap")
        return self.clipboard()""")
    assert (record["state"], record["result"]) == ("succeeded", "the person’s own"), record
    assert form("saved()") == ["Zoë 李 O0l1I", "hünter22", "two\nlines", "Japan", True, False]
    assert form("root.clipboard_get()") == "the person’s own"
    trace = (server.project.root / record["artifact_directory"] / "trace.jsonl").read_text("utf-8")
    assert "hünter22" not in trace and "Zoë" not in trace
    form.close()
    assert (done := server.project.cli("replay", record["run_id"])).returncode == 0, done
    path = server.project.root / "attempt.py"
    path.write_text(path.read_text("utf-8").replace('"Japan"', '"India"'), "utf-8")
    assert "Input 4 differs" in server.project.cli("replay", record["run_id"]).stdout


@pytest.mark.same_everywhere
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("self.fill_field('Code', 'ABCDE', time_out=1)", "did not take the text"),
        ("self.set_checked('Locked', True, time_out=1)", "did not change"),
        ("self.set_checked('Rush', 'no')", "needs True or False"),
        ("self.is_checked('Alice', time_out=1)", "did not appear"),
        ("self.fill_field('Password', 'abcd'); self.read_field('Password')", "cannot be read"),
        ("self.select_option('Country', 'Peru')", "did not come into view"),
        ("self.click(self.expect_text('Alice')); self.copy_text(time_out=1)", "copied nothing"),
        ("self.paste_text('lost', time_out=1)", "pasted nothing"),
        ("self.choose_file('x', time_out=1)", "did not appear"),
        ("self.choose_menu('Orders', 'Export', time_out=1)", "was not taken"),
        ("self.choose_menu('Orders', 'Print', time_out=1)", "greyed out"),
        ("self.choose_menu('Orders')", "not in an open menu"),
        ("self.click(self.expect_text('Attach')); self.choose_file('absent.txt')", "no file"),
        ("self.read_table()", "Give box="),
        ("self.find_element('button')", "Cannot tell"),
        ("self.expect_gone(text='Delete', box=right_of('Dave'), time_out=0.5)", "did not go away"),
    ],
)
def test_a_verb_that_has_no_effect_fails(server, form, body, words):
    record = server.run(body, top="from ok import right_of")
    assert record["state"] == "failed" and words in record["error"], record


@pytest.mark.same_everywhere
def test_a_replay_notices_a_verb_that_failed_and_a_changed_region(server, form):
    failed = server.run("self.fill_field('Code', 'ABCDE', time_out=1)")
    assert server.project.cli("replay", failed["run_id"]).returncode == 1
    passed = server.run("self.set_checked('Rush', box='left')")
    assert server.project.cli("replay", passed["run_id"]).returncode == 0
    server.project.write("attempt.py", task_source("self.set_checked('Rush', box='right')"))
    assert "differs" in server.project.cli("replay", passed["run_id"]).stdout


@pytest.mark.same_everywhere
def test_a_menu_a_file_and_a_button_in_someones_row(server, form):
    chosen = server.project.write("发票 1.txt", "")
    server.result(
        """
        self.choose_menu("Orders", "Export", "Spreadsheet")
        self.click(self.expect_text("Delete", box=right_of("Bob")))
        assert self.expect_text(re.compile(r"\\w+"), box=below("Bob")).name == "Carol"
        assert self.expect_text(re.compile(r"\\w+"), box=above("Bob")).name == "Alice"
        last = self.ocr(match="Delete")[-1]
        assert [box.name for box in self.ocr(box=left_of(last))] == ["Carol"]
        self.click(self.expect_text("Attach"))
        self.choose_file("发票 1.txt")""",
        top="import re\nfrom ok import above, below, left_of, right_of",
    )
    assert form("state") == {"file": str(chosen), "menu": "sheet", "deleted": ["Bob"]}


@pytest.mark.same_everywhere
def test_a_file_dialog_that_closes_before_it_is_accepted_fails_the_verb(server, form):
    server.project.write("chosen.txt", "")
    record = server.run(
        """
        self.click(self.expect_text("Attach"))
        dismiss = lambda *_, **__: (self.send_key("esc"), self.sleep(1))
        with mock.patch("ok_worker.actions.file_dialog.paste", dismiss):
            self.choose_file("chosen.txt", time_out=3)""",
        top="from unittest import mock",
    )
    assert record["state"] == "failed" and "did not stay open" in record["error"], record


@pytest.mark.same_everywhere
def test_a_table_is_read_through_its_scrolling_and_guesses_are_named(server, form):
    box = form("[table.winfo_x(), table.winfo_y(), table.winfo_width(), table.winfo_height()]")
    record = server.run(
        f"assert self.scroll_to('Part 33', box={box})\nreturn self.read_table({box})"
    )
    rows, wanted = record["result"], [["Item", "Count", "Code"], *form("ROWS")]
    assert rows, record
    rows[10][2] = wanted[10][2]
    assert rows == wanted and "row 10 Code" in record["notes"][0]


@pytest.mark.same_everywhere
def test_a_failed_scroll_names_the_nearest_text_that_went_by(server, form):
    box = form("[table.winfo_x(), table.winfo_y(), table.winfo_width(), table.winfo_height()]")
    record = server.run(f"self.scroll_to('Port 33', box={box})")
    assert 'nearest text: "Part 33"' in str(record["failure"]["seen"]), record


@pytest.mark.same_everywhere
def test_a_table_whose_end_is_never_reached_is_not_returned_cut_short(server, form):
    box = form("[table.winfo_x(), table.winfo_y(), table.winfo_width(), table.winfo_height()]")
    record = server.run(
        f"with mock.patch('ok_worker.actions.tables.MAX_PAGE_COUNT', 2): self.read_table({box})",
        top="from unittest import mock",
    )
    assert record["state"] == "failed" and "still scrolling" in record["error"], record


@pytest.mark.same_everywhere
def test_a_field_that_cannot_be_copied_is_checked_by_ocr_with_a_note(server, form):
    form("name.bind('<<Copy>>', lambda e: 'break')")
    record = server.run("self.fill_field('Name', 'Robert')")
    assert record["state"] == "succeeded" and "OCR read it" in record["notes"][0], record
    assert form("name.get()") == "Robert"


def test_a_large_text_is_pasted_and_copied_whole(server, form):
    assert server.result("""
        text = "行 line\\n" * 40_000
        self.fill_field("Note", "x")
        self.send_key("backspace")
        self.paste_text(text)
        self.send_key("ctrl+home"), self.send_key("ctrl+shift+end")
        return self.copy_text().rstrip() == text.rstrip()""")
    assert form("len(remark.get('1.0', 'end-1c'))") == 280_000


@pytest.mark.skipif(WINDOWS, reason="X11")
@pytest.mark.parametrize("moment", ["before", "as the field is clicked", "in mid-typing"])
def test_a_popup_is_handled_whenever_it_comes(server, form, moment):
    once = "lambda e: (name.unbind('{0}'), root.after(1, popup))"
    event = {"as the field is clicked": "<Button-1>", "in mid-typing": "<Key-d>"}.get(moment)
    form(f"name.bind('{event}', {once.format(event)})" if event else "popup()")
    record = server.run(
        HANDLER
        + "self.fill_field('Name', 'abcdefghijklmnopqrstuvwxyz')\nself.click(self.expect_text('Rush'))"
    )
    assert record["state"] == "succeeded" and "was handled (time 1)" in record["notes"][0], record
    assert form("[name.get(), rush.get()]") == ["abcdefghijklmnopqrstuvwxyz", True]
    assert server.project.cli("replay", record["run_id"]).returncode == 0


@pytest.mark.same_everywhere
def test_a_popup_that_keeps_coming_fails_the_run(server, form):
    form("popup()")
    form("root.bind_class('Toplevel', '<Destroy>', lambda e: root.after(300, popup))")
    record = server.run(HANDLER + "self.expect_text('Never')")
    assert "handled 2 times" in record["error"] and len(record["notes"]) == 2


@pytest.mark.same_everywhere
def test_a_handler_whose_first_click_is_lost_is_called_again(server, form):
    form("popup()")
    record = server.run("""
        clicks = [self.move, self.click]
        self.add_popup_handler(lambda box: clicks.pop(0)(self.expect_text("Later")), text="Update available")
        self.set_checked("Rush")""")
    assert record["state"] == "succeeded" and form("rush.get()"), record


@pytest.mark.skipif(WINDOWS, reason="a private display")
def test_named_targets_are_launched_sized_restarted_and_kept_apart(project):
    def target(title, **more):
        script = f"import os, tkinter as t; r = t.Tk(); r.title({title!r}); t.Label(text=os.environ['WHO'], font=('', 20)).pack(); e = t.Entry(); e.pack(); e.focus(); e.bind('<Return>', lambda _: [open({title!r}, 'a').write(f'{{os.getpid()}} {{e.get()}},'), t.Label(text='Written', font=('', 20)).place(x=20, y=130)]); r.mainloop()"
        return {"title": title, "launch": [sys.executable, "-c", script], **more}

    project.configure(
        windows=target("one", env={"WHO": "First"}, size=[400, 300], private_display=True),
        targets={"other": {"windows": target("two", env={"WHO": "Second"}, size=[300, 200])}},
    )
    server = project.serve()
    body = """
        self.expect_text("First")
        with self.use_target("other"):
            self.expect_text("Second"), self.input_text("b\\n"), self.expect_text("Written")
            size = self.width, self.height
        self.input_text("a\\n"), self.expect_text("Written")
        return [size, [self.width, self.height]]"""
    record = server.run(body, arguments={"fresh": True, "repeat": 2})
    assert record["result"] == [[300, 200], [400, 300]], record
    for name, text in (("one", "a"), ("two", "b")):
        first, second = (each.split() for each in (project.root / name).read_text().split(",")[:2])
        assert first[0] != second[0] and first[1] == second[1] == text
    assert project.cli("replay", record["run_id"]).returncode == 0
    assert server("screenshot", target="other", text=True)["text"][0]["text"] == "Second"
    assert (
        server("act", steps=[{"expect": {"text": "Second"}}], target="other")["state"]
        == "succeeded"
    )
    assert (
        server("add_template", name="title", bbox=[100, 2, 100, 34], target="main")["name"]
        == "title"
    )
    failed = server.run("with self.use_target('other'): raise ValueError")
    assert read_image(Path(failed["failure"]["frame"])).shape[:2] == (200, 300)
    assert "has main, other" in server.run("with self.use_target('third'): pass")["error"]


@pytest.mark.same_everywhere
def test_an_application_that_we_did_not_launch_is_never_closed(on_screen, app):
    on_screen.configure(windows={"title": app.title, "launch": ["never-run"]})
    on_screen.write("t.py", task_source("self.restart_target()"))
    assert "not ours to close" in on_screen.cli("run_task", "t.py").stderr and app("1")


@pytest.mark.skipif(WINDOWS, reason="X11")
def test_a_table_behind_a_dialog_that_select_all_opened_is_not_taken_to_end(project, display, app):
    app(
        "[label(text, 20 + n % 2 * 90, 20 + n // 2 * 30) for n, text in enumerate('Name Age Ann 31 Bob 47'.split())]"
    )
    app("root.bind('<Control-a>', lambda e: dialog((200, 120, 260, 150)))")
    project.environment |= display.environment
    project.configure(windows={"title": app.title})
    record = project.serve().run("return self.read_table(box=[10, 10, 220, 120])")
    assert "A dialog opened" in (record["error"] or ""), record
