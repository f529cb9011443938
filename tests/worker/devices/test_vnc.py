"""Tasks on real VNC servers."""

import contextlib
import hashlib
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab

from ok_protocol.held_inputs import HeldInputs
from ok_protocol.settings import Target
from ok_worker.devices.device import DeviceOptions
from ok_worker.devices.registry import open_device
from ok_worker.errors import DisplayError, InputError
from ok_worker.vision.images import read_image
from support.desktop import WINDOWS, App, until
from support.runtime import log_of, task_source
from support.vnc import QUIET, Relay, VncDisplay, await_port, free_port

pytestmark = pytest.mark.skipif(WINDOWS, reason="Linux")
PASSWORD = "open-sesame"
BUSY = "[canvas.create_oval(n * 9, n * 5, n * 9 + 70, n * 5 + 50, fill=f'#{n * 5:02x}80{250 - n * 5:02x}') for n in range(45)], label('Hello', 20, 200)"


@pytest.fixture(scope="module", params=["tigervnc", "x11vnc"])
def display(request):
    with contextlib.closing(VncDisplay(request.param)) as display:
        yield display


@pytest.fixture
def reach(tmp_path):
    with contextlib.ExitStack() as stack:

        def reach(display, password=PASSWORD, **vnc):
            options = DeviceOptions(HeldInputs(tmp_path), secret=lambda name: password)
            device = open_device(Target(vnc={"address": display.address} | vnc), options)
            return stack.enter_context(contextlib.closing(device))

        yield reach


@pytest.fixture
def password_file(tmp_path):
    path = tmp_path / "passwd"
    path.write_bytes(subprocess.check_output(["tigervncpasswd", "-f"], input=PASSWORD.encode()))
    return str(path)


def true_picture(display):
    return np.array(ImageGrab.grab(xdisplay=display.environment["DISPLAY"]))[..., ::-1]


@pytest.mark.parametrize("compress", [False, True])
def test_frames_are_the_screens_own_and_vncdotools_with_no_cursor(
    display, app, reach, tmp_path, compress
):
    app(BUSY), app("canvas.focus_set(), root.update()")
    peer = f"-m vncdotool.command --nocursor -s 127.0.0.1::{display.port} move 479 319 pause 0.2"
    capture = ["capture", tmp_path / "peer.png"] * 2  # its first may come before any pixels

    def peers_picture():
        subprocess.run([sys.executable, *peer.split(), *capture], check=True, **QUIET)
        return read_image(tmp_path / "peer.png")

    # x11vnc polls the screen, so what it serves can be behind.
    until(lambda: (peers_picture()[:270] == true_picture(display)[:270]).all())
    device, true = reach(display, compress=compress), true_picture(display)
    until(lambda: (device.capture().pixels == true).all())
    device.move(200, 100)
    until(lambda: (device.capture().pixels == true).all())
    assert (read_image(tmp_path / "peer.png")[:270] == device.capture().pixels[:270]).all()


def test_a_moved_window_is_copied_and_a_resized_desktop_is_followed(reach, monkeypatch):
    from ok_worker.devices.vnc.framebuffer import COPY_RECT, Framebuffer

    used, real = set(), Framebuffer.apply
    monkeypatch.setattr(Framebuffer, "apply", lambda self, *r: used.add(r[4]) or real(self, *r))
    with (
        contextlib.closing(VncDisplay("tigervnc", "1024x768")) as display,
        contextlib.closing(App(display)) as app,
    ):
        app(BUSY)
        device = reach(display)
        before = device.capture().pixels
        kept = before.copy()
        app("root.geometry('+90+60')")
        until(lambda: (device.capture().pixels == true_picture(display)).all())
        assert COPY_RECT in used and (before == kept).all()
        display.run("xrandr", "-s", "800x600")
        assert device.wait_for_change(5, None) and device.capture().client == (800, 600)
        until(lambda: (device.capture().pixels == true_picture(display)).all())


def test_a_frame_is_never_older_than_what_came_before_it(reach):
    with (
        contextlib.closing(VncDisplay("tigervnc")) as display,
        contextlib.closing(App(display)) as app,
    ):
        device = reach(display)
        for shade in range(1, 40):
            device.wait_for_change(0.001, None)  # which leaves a request open
            app(
                f"canvas.configure(background='#{shade:02x}0000'), root.update(), root.winfo_pointerx()"
            )
            device.move(shade, 1)
            assert device.capture().pixels[100, 100, 2] == shade


def test_a_vnc_servers_own_display_works_as_a_local_one(project, display, app):
    project.environment |= display.environment
    project.configure(windows={"title": app.title})
    assert project.serve().result("return self.frame[5, 5].tolist()") == [0, 0, 255]


def test_passwords_and_certificates(reach, password_file, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, **QUIET)
    pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).hexdigest()
    options = [
        "-SecurityTypes",
        "X509Vnc,VncAuth",
        "-PasswordFile",
        password_file,
        "-X509Key",
        key,
        "-X509Cert",
        certificate,
    ]
    with contextlib.closing(VncDisplay("tigervnc", options=options)) as display:
        for way in ({}, {"ca_file": str(certificate)}, {"fingerprint": pin.upper()}):
            assert reach(display, password_secret="P", **way).capture().client == (480, 320)
            with pytest.raises(DisplayError, match="refused the password"):
                reach(display, "wrong", password_secret="P", **way)
        for way, words in [
            ({"tls": True}, "not trusted"),
            ({"fingerprint": "0" * 64}, f"another certificate, {pin}"),
        ]:
            with pytest.raises(DisplayError, match=words):
                reach(display, password_secret="P", **way)


def test_all_of_ascii_is_typed_and_what_a_server_might_drop_is_refused_whole(display, app, reach):
    device, text = reach(display), "".join(map(chr, range(32, 127)))
    with pytest.raises(InputError, match="nothing was typed"):
        device.type_text("aé")
    with pytest.raises(InputError, match="Caps Lock"):
        device.key("capslock", True)
    assert app.events("down") == []
    device.type_text(text)
    until(lambda: app("entry.get()") == text)


def test_the_tools_verbs_and_replay_work_unchanged(project, display, app):
    app(
        "label('Name', 20, 130), label('Save', 300, 40), entry.place(x=90, y=126, width=300), canvas.create_oval(60, 40, 84, 64, fill='red')"
    )
    app(
        "root.bind_class('Entry', '<Control-a>', lambda e: e.widget.event_generate('<<SelectAll>>'))"
    )
    assert project.cli("init", "--vnc", display.address).returncode == 0
    server = project.serve()
    acted = server("act", steps=[{"click": {"text": "Save"}}])
    assert acted["state"] == "succeeded" and until(lambda: app.events("press"))
    server("add_template", name="lamp", bbox=[56, 36, 32, 32])
    end = " é!" if "tiger" in display.server.args[0] else " again"
    record = server.run(f"""
        self.click(self.expect_feature("lamp"))
        self.fill_field("Name", "Zoe & Li")
        self.send_key("end"), self.paste_text("{end}")
        return self.read_field("Name")
        """)
    assert record["result"] == app("entry.get()") == f"Zoe & Li{end}", log_of(record)
    assert project.cli("replay", record["run_id"]).returncode == 0


def test_a_link_that_drops_or_stalls_fails_the_run_and_the_next_one_reconnects(
    project, display, app
):
    with contextlib.closing(Relay(display.port)) as relay:
        project.configure(vnc={"address": relay.address, "timeout": 3})
        server = project.serve()
        for fault, words in [
            (relay.cut, "the connection"),
            (relay.flowing.clear, "has not answered"),
        ]:
            (project.root / "go").unlink(missing_ok=True)
            wait = "self.send_key_down('a')\nwhile not Path('go').exists(): self.sleep(0.01)\n"
            record = server.begin(
                wait + "self.click(50, 50)"
            )  # its last act must not be lost in silence
            until(display.held), fault(), project.write("go", "")
            assert words in server.finish(record)["error"]
            relay.cut(), relay.flowing.set()
            assert server.result("return self.width") == 480
            until(lambda: not display.held())
        relay.cut()  # between runs
        assert server.result("return self.width") == 480


def test_a_killed_workers_keys_and_buttons_are_released(project, display, app):
    project.configure(vnc={"address": display.address})
    server = project.serve()
    record = server.begin("""
        self.send_key_down('a'), self.mouse_down(50, 50)
        while not Path('go').exists(): self.sleep(0.01)
        os._exit(1)""")
    until(lambda: len(display.held()) == 2), project.write("go", "")
    assert server.finish(record)["state"] == "failed"
    until(lambda: not display.held())
    assert app.events("down") and len(app.events("press")) == 1


def test_a_commands_password_is_masked_and_serves_the_release(project, password_file):
    options = ["-SecurityTypes", "VncAuth", "-PasswordFile", password_file]
    with contextlib.closing(VncDisplay("tigervnc", options=options)) as display:
        project.configure(vnc={"address": display.address, "password_secret": "VM"})
        project.serve()
        project.environment["VM"] = PASSWORD
        project.write(
            "t.py",
            task_source("self.mouse_down(9, 9), print(os.environ['VM'], flush=True), os._exit(1)"),
        )
        assert PASSWORD not in project.cli("run_task", "t.py").stderr
        assert not HeldInputs(project.root).read()
        until(lambda: not display.held())


def test_a_task_types_into_a_terminal_under_sway(project):
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        (home / "config").write_text("xwayland disable\noutput * resolution 800x600\n")
        user = (
            {"user": "nobody", "group": "nogroup"} if os.getuid() == 0 else {}
        )  # sway refuses root
        user and shutil.chown(home, **user)
        variables = {"PATH": "/usr/bin", "HOME": home, "XDG_RUNTIME_DIR": home, "LANG": "C.UTF-8"}
        variables |= {
            "WLR_BACKENDS": "headless",
            "WLR_RENDERER": "pixman",
            "WLR_LIBINPUT_NO_DEVICES": "1",
        }

        def start(*command):
            process = subprocess.Popen(command, env=variables, cwd=home, **user, **QUIET)
            stack.callback(process.wait), stack.callback(process.terminate)
            return process

        start("sway", "-c", "config")
        variables["WAYLAND_DISPLAY"] = until(lambda: list(home.glob("wayland-?")))[0].name
        await_port(port := free_port(), start("wayvnc", "127.0.0.1", str(port)))
        start(
            "foot",
            "-f",
            "DejaVu Sans Mono:size=14",
            "sh",
            "-c",
            # Clear of the pointer, which headless sway paints into the screen at (100, 100).
            # The answer stands apart, as OCR can take an underscore above it for an accent.
            'yes "" | head -9; echo Your name; echo; read -r name; echo "$name" > name; '
            "echo; echo Thank you; echo; read end",
        )
        project.configure(vnc={"address": f"127.0.0.1:{port}"})
        project.serve().result(
            "self.expect_text('Your name')\nself.input_text('Zoe @ Li_2!\\n')\nself.expect_text('Thank you')"
        )
        assert (home / "name").read_text() == "Zoe @ Li_2!\n"


def test_a_task_reads_and_answers_qemus_boot_menu(project, tmp_path):
    # Each disk's first sector writes its letter to the debug port, and halts.
    for letter in "AB":
        code = b"\xb0" + letter.encode() + b"\xe6\xe9\xf4\xeb\xfd"
        (tmp_path / letter).write_bytes(
            (code.ljust(510, b"\0") + b"\x55\xaa").ljust(1 << 20, b"\0")
        )
    port = until(lambda: (found := free_port()) > 5900 and found)
    command = f"qemu-system-x86_64 -nic none -m 32 -vnc 127.0.0.1:{port - 5900} -boot menu=on,splash-time=60000 -debugcon file:booted"
    disks = [word for letter in "AB" for word in ("-drive", f"file={letter},format=raw")]
    with subprocess.Popen([*command.split(), *disks], cwd=tmp_path, **QUIET) as qemu:
        try:
            await_port(port, qemu)
            project.configure(vnc={"address": f"127.0.0.1:{port}"})
            project.serve().result(
                """
                self.expect_text("boot menu", 40, contains=True)
                self.send_key("esc")
                self.send_key(self.expect_text(re.compile(r"ata.-1")).name[0])
                self.expect_text("Booting from", contains=True)
                """,
                top="import re",
            )
            assert until((tmp_path / "booted").read_text) == "B"
        finally:
            qemu.terminate()
