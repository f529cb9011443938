"""A paste arrives or raises, and the clipboard is restored whole. The other programs are Tk and xclip."""

import contextlib
import os
import subprocess

import pytest

from support.desktop import WINDOWS, App, until
from support.runtime import Project
from support.tk_form import FORM
from support.vnc import VncDisplay

pytestmark = pytest.mark.skipif(WINDOWS, reason="X11")

HINT = "x-kde-passwordManagerHint"
GET_NOTE = "remark.get('1.0', 'end-1c')"


@contextlib.contextmanager
def serve_project(directory, environment=None, **config):
    with contextlib.closing(Project(directory / "p", environment)) as project:
        project.uses_mcp = project.spare = False
        project.configure(**config)
        yield project.serve()


@contextlib.contextmanager
def open_form(display):
    with contextlib.closing(App(display, "the form")) as app:
        app(f"exec({FORM!r}, globals())")
        yield app


@contextlib.contextmanager
def own_clipboard(display, data, target):
    command = ["xclip", "-quiet", "-selection", "clipboard", "-t", target]
    options = {"env": os.environ | display.environment, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, stdin=subprocess.PIPE, **options) as process:
        process.stdin.write(data), process.stdin.close()
        until(lambda: target.encode() in read_clipboard(display, "TARGETS").split())
        try:
            yield
        finally:
            process.kill()


def read_clipboard(display, target="UTF8_STRING"):
    command = ["xclip", "-o", "-selection", "clipboard", "-t", target]
    return subprocess.run(command, env=os.environ | display.environment, capture_output=True).stdout


def click_widget(form, name):
    """Return the code that clicks in a widget."""
    x, y = form(f"[{name}.winfo_x() + {name}.winfo_width() - 8, {name}.winfo_y() + 8]")
    return f"self.click({x}, {y})\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory, display):
    directory = tmp_path_factory.mktemp("clipboard")
    with serve_project(directory, display.environment, windows={"title": "the form"}) as server:
        yield server


@pytest.fixture
def form(display):
    with open_form(display) as form:
        yield form


@pytest.fixture(scope="module")
def remote_server(tmp_path_factory):
    with (
        contextlib.closing(VncDisplay("tigervnc", "640x640")) as display,
        serve_project(tmp_path_factory.mktemp("vnc"), vnc={"address": display.address}) as server,
    ):
        server.display = display
        yield server


@pytest.fixture
def remote_form(remote_server):
    with open_form(remote_server.display) as form:
        form("root.geometry('+0+0'), root.focus_force()")
        yield form


@pytest.mark.parametrize(
    "text",
    ["'short text'", "'7'", "'Привет мир'", "'a\\r\\nb'", "'line é 中\\n' * 60_000 + 'the end'"],
)
def test_a_paste_arrives_whole(server, form, text):
    server.result(click_widget(form, "remark") + f"self.paste_text({text}, time_out=30)")
    assert form(GET_NOTE) == eval(text).replace("\r\n", "\n")


def test_a_paste_into_a_password_field_passes(server, form):
    server.result(click_widget(form, "password") + "self.paste_text('hunter22 again')")
    assert form("password.get()") == "hunter22 again"


@pytest.mark.parametrize("has_clock", [False, True])
def test_a_paste_that_the_application_fetches_and_rejects_raises(server, form, has_clock):
    if has_clock:
        form("(clock := tk.Label(form)).place(x=400, y=300)")
        form(
            "(tick := lambda: (clock.configure(text=time.strftime('%H:%M:%S')), root.after(100, tick)))()"
        )
    record = server.run(click_widget(form, "code") + "self.paste_text('too long', time_out=2.5)")
    assert record["state"] == "failed" and form("code.get()") == "", record


@pytest.mark.parametrize(
    ("text", "length"), [("DE4450010517 54", 12), ("Alice Smith\n12 High Street\nLeeds", 11)]
)
def test_a_paste_that_the_application_truncates_raises(server, form, text, length):
    form(
        f"remark.bind('<<Paste>>', lambda e: remark.insert('end', root.clipboard_get()[:{length}]) or 'break')"
    )
    record = server.run(click_widget(form, "remark") + f"self.paste_text({text!r}, time_out=2)")
    assert record["state"] == "failed" and form(GET_NOTE) == text[:length]


def test_a_password_keeps_its_mark_and_what_is_pasted_gets_one(server, form, display):
    form(
        f"root.clipboard_clear(), root.clipboard_append('hunter22'), root.clipboard_append('secret', type={HINT!r})"
    )
    form(
        f"remark.bind('<<Paste>>', lambda event: state.update(hint=root.clipboard_get(type={HINT!r})))"
    )
    server.result(click_widget(form, "remark") + "self.paste_text('some text')")
    assert form("state['hint']") and read_clipboard(display, HINT) == b"secret"
    assert read_clipboard(display) == b"hunter22"
    assert {b"TIMESTAMP", b"MULTIPLE"} <= set(read_clipboard(display, "TARGETS").split())


@pytest.mark.parametrize(("target", "size"), [("image/png", 12 << 20), ("STRING", 20)])
def test_a_large_image_and_a_plain_string_are_restored(server, form, display, target, size):
    with own_clipboard(display, data := os.urandom(size), target):
        server.result(click_widget(form, "remark") + "self.paste_text('some text')")
    assert read_clipboard(display, target) == data


def test_over_vnc_an_unreported_clipboard_is_not_taken_for_an_empty_one(remote_server, remote_form):
    remote_server("exit_process", reason="a new connection")
    with own_clipboard(remote_server.display, b"from before", "UTF8_STRING"):
        assert "is not known" in remote_server.run("return self.clipboard()")["error"]


def test_over_vnc_a_paste_arrives_or_is_refused(remote_server, remote_form):
    focus = click_widget(remote_form, "remark")
    assert (
        "nothing was pasted" in remote_server.run(focus + "self.paste_text('x' * 300_000)")["error"]
    )
    remote_server.result(focus + "self.paste_text('first\\r\\nsecond é')")
    assert remote_form(GET_NOTE) == "first\nsecond é"
    record = remote_server.run(
        click_widget(remote_form, "code") + "self.paste_text('too long', time_out=1)"
    )
    assert record["state"] == "failed"


def test_over_vnc_a_paste_passes_if_a_clipboard_manager_fetched_it_first(
    remote_server, remote_form
):
    remote_form(
        "exec('def poll():\\n root.after(20, poll)\\n root.tk.eval(\"catch {clipboard get -type UTF8_STRING}\")', globals()), poll()"
    )
    remote_server.result(click_widget(remote_form, "remark") + "self.paste_text('only once')")
    assert remote_form(GET_NOTE) == "only once"


def test_over_vnc_selected_text_is_not_taken_for_the_clipboard(remote_server, remote_form):
    remote_form("remark.insert('1.0', 'real clipboard')")
    select_all = "self.send_key('ctrl+home'), self.send_key('ctrl+shift+end'), self.sleep(0.3)\n"
    body = (
        click_widget(remote_form, "remark")
        + select_all
        + "self.send_key('ctrl+c'), self.sleep(0.3)\n"
    )
    assert remote_server.result(body + "return self.clipboard()") == "real clipboard"
    record = remote_server.run(
        click_widget(remote_form, "name") + select_all + "return self.clipboard()"
    )
    assert "only selected" in record["error"], record
    remote_server.result(click_widget(remote_form, "remark") + "self.paste_text(' and more')")
    assert read_clipboard(remote_server.display) == b"real clipboard"
