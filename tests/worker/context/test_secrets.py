"""Secrets, and typed text, are in nothing that we write or return."""

import stat
import subprocess

import keyring.core
import numpy as np
import pytest

from ok import Box
from ok_protocol.quoting import quotable_lines
from ok_protocol.settings import Settings
from ok_supervisor.system.keychain import Keychain
from ok_worker.context.redaction import ImageRedactor
from ok_worker.vision.ocr.reader import Reader
from support.desktop import WINDOWS
from support.file_keyring import FileKeyring
from support.pictures import Screen
from support.runtime import Project, log_of, task_source
from support.secrets import find_images_showing, find_leaks, use_file_keyring

SECRET = "Tr0ub4dor&horse"


def test_typed_text_is_in_no_error_source_line_or_nearest_text(on_screen, app):
    server = on_screen.serve()
    answer = server("act", steps=[{"type": "swordfish1\x01"}])
    assert answer["state"] == "failed" and find_leaks(on_screen, "swordfish", answer) == []
    server.result("self.click(200, 294); self.input_text('swordfish2')")
    assert on_screen.cli("replay", "--save", "login").returncode == 0
    record = server.run("self.expect_text('Welcome', time_out=0.2)")
    assert "<typed text>" in record["failure"]["seen"][0]
    for body in (
        "self.input_text('swordfish3'); os._exit(1)",
        "self.input_text('swordfish4'",
        "word = 'swordfish5'; self.click(-9, 9); self.input_text(word)",
    ):
        assert find_leaks(on_screen, "swordfish", record, server.run(body)) == []


@pytest.mark.parametrize(
    ("source", "kept"),
    [
        ('self.click(self.expect_text("Name")); self.input_text("hunter2" + "\\n")', '"Name"'),
        ('self.input_text(\n    f"{user}é:hunter2"\n    "hunter2"\n)\nlast', "last"),
        ('pw: str = "hunter2"; self.input_text(pw); self.expect_text("hunter2", "x")', '"x"'),
        ('user, password = "bob", "hunter2"', "bob"),
        ('login("Zoë", password="hunter2")', "Zoë"),
        ('default_config = {"Limit": "five", "API token": "hunter2"}', "five"),
        ('self.input_text(self.config["Name"] or "hunter2")', '["Name"]'),
    ],
)
def test_quoted_source_keeps_its_lines_and_loses_only_what_is_typed(source, kept):
    lines = quotable_lines(source.encode())
    assert len(lines) == len(source.splitlines())
    assert "hunter2" not in "".join(lines) and kept in "".join(lines)


def test_a_secret_is_typed_and_then_masked_in_every_text_and_picture(on_screen, app):
    on_screen.environment["SHOP_PASSWORD"] = SECRET
    server = on_screen.serve()
    steps = [{"click": {"at": [200, 294]}}, {"type": {"secret": "SHOP_PASSWORD"}}]
    answer = server("act", steps=steps)
    assert app("entry.get()") == SECRET and 'self.secret("SHOP_PASSWORD")' in answer["code"]
    server("exit_process", reason="the next worker must know it too")
    shot = server("screenshot", text=True)
    record = server.run("""
        self.frame
        value = self.secret('SHOP_PASSWORD')
        print(value), os.write(1, value.encode()), self.log_info(value, notify=True)
        self.info_set('password', value), self.screenshot()
        return {'said': [value], 'long': 'x' * 400 + value + 'x' * 30_000}""")
    failed = server.run("raise ValueError('x' * 990 + self.secret('SHOP_PASSWORD') + 'x' * 5000)")
    killed = server.run("self.frame, os._exit(1)")
    assert record["state"] == "succeeded" and log_of(record).count("***") >= 4
    assert find_leaks(on_screen, SECRET[:8], answer, shot, record, failed, killed) == []
    assert WINDOWS or find_images_showing(on_screen, "horse") == []


def test_the_keyring_serves_one_project_and_the_environment_comes_first(project, tmp_path):
    use_file_keyring(project, tmp_path / "keyring")
    other = use_file_keyring(Project(tmp_path / "other"), tmp_path / "keyring")
    for each in (project, other):
        each.write("t.py", task_source("Path('got').write_text(self.secret('KP_PASS'))"))
    with project.start("secret", "set", "KP_PASS", stdin=subprocess.PIPE) as process:
        process.communicate(SECRET + "\n")
    assert project.cli("secret", "list").stdout == "KP_PASS\n"
    assert "ok secret set KP_PASS" in other.cli("run_task", "t.py").stderr
    project.serve()
    for wanted in (SECRET, "from the environment"):
        assert project.cli("run_task", "t.py").returncode == 0
        assert (project.root / "got").read_text() == wanted and find_leaks(project, wanted) == []
        project.environment["KP_PASS"] = "from the environment"
    assert [project.cli("secret", "remove", "KP_PASS").returncode for _ in "12"] == [0, 2]
    assert "no secrets" in project.cli("secret", "list").stdout


@pytest.mark.same_everywhere
def test_with_no_keyring_the_error_names_the_way_out(project):
    project.environment["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    assert "as an environment variable" in project.serve().run("self.secret('ABSENT')")["error"]


@pytest.mark.same_everywhere
def test_secret_options_are_masked_in_records_and_lists(project):
    parts = {
        "default_config": {"Password": "", "Code": 0, "Name": "", "Max tokens": 5},
        "config_type": {"Code": {"secret": True}},
    }
    body = "print(dict(self.config))\nself.config['Password'] = 'saved-one'\nreturn self.config['Code']"
    project.write("t.py", task_source(body, **parts))
    project.configure(onetime_tasks=[["t", "Task"]])
    server, params = (
        project.serve(),
        {"Password": SECRET, "Code": 918273, "Name": "Zoe", "Max tokens": 6},
    )
    records = [
        server("run_task", params=params, wait=50, **task)
        for task in ({"task_id": "t.Task"}, {"file_path": "t.py"})
    ]
    for record in records:
        assert record["params"] == {
            "Password": "***",
            "Code": "***",
            "Name": "Zoe",
            "Max tokens": 6,
        }
    records.append(server("run_task", task_id="t.Task", params={"Code": "91827x"}, wait=50))
    for text in (SECRET, "91827", "saved-one"):
        assert find_leaks(project, text, *records, server("list_tasks")) == []
    modes = [
        stat.S_IMODE((project.root / name).stat().st_mode) for name in ("logs", "configs/Task.json")
    ]
    assert WINDOWS or modes == [0o700, 0o600]


@pytest.mark.same_everywhere
def test_a_command_runs_in_its_callers_environment_and_leaves_none_of_it(project):
    body = "Path('got').write_text(repr([AT_IMPORT, os.environ.get('KP_PASS'), os.environ.get('ONLY_OLD')]))"
    project.write("t.py", task_source(body, top="AT_IMPORT = os.environ['KP_PASS']"))
    project.configure(onetime_tasks=[["t", "Task"]])
    project.environment |= {"KP_PASS": "older-one", "ONLY_OLD": "1"}
    server, got = project.serve(), project.root / "got"
    project.environment["KP_PASS"] = "newer-one"
    del project.environment["ONLY_OLD"]
    assert project.cli("run_task", "Task").returncode == 0
    assert got.read_text() == repr(["newer-one", "newer-one", None])
    server("run_task", task_id="t.Task", wait=50)
    assert got.read_text() == repr(["older-one", "older-one", "1"])
    assert find_leaks(project, "newer-one") == []


@pytest.mark.same_everywhere
def test_an_option_that_only_sounds_secret_changes_no_result(shared):
    defaults = {"Pass status": "Approved", "Max tokens": "1", "Token": "1"}
    wanted = {"status": "Approved", "n": 1, "m": "1"}
    assert shared.result(f"return {wanted}", default_config=defaults) == wanted


@pytest.mark.same_everywhere
def test_numeric_listed_and_nested_secret_options_are_masked(project):
    defaults = {"PIN": 0, "Login": {"user": "", "password": ""}, "Tokens": [""]}
    params = {
        "PIN": 482913,
        "Login": {"user": "zoe-li", "password": "nested77"},
        "Tokens": ["listed77"],
    }
    body = "print(dict(self.config))\nreturn self.config['Login']"
    record = project.serve().run(body, default_config=defaults, arguments={"params": params})
    assert record["result"] == {"user": "zoe-li", "password": "***"}
    assert "result" in record["notes"][0]
    for text in ("482913", "nested77", "listed77"):
        assert find_leaks(project, text, record) == []


def test_a_secret_left_on_screen_is_masked_by_the_next_supervisor(on_screen):
    on_screen.environment["S"] = SECRET
    on_screen.write("a.py", task_source("self.click(200, 294); self.input_text(self.secret('S'))"))
    on_screen.write("b.py", task_source("self.expect_text('Welcome', time_out=0.2)"))
    assert on_screen.cli("run_task", "a.py").returncode == 0
    failed = on_screen.cli("run_task", "b.py")
    assert "***" in failed.stderr and find_leaks(on_screen, "horse", failed.stderr) == []


def test_a_secret_stays_blanked_when_it_is_selected():
    redactor, box = ImageRedactor(Settings(), Reader()), Box(18, 18, 140, 22)
    redactor.remember_regions(Screen().text(20, 20, SECRET).pixels, [box])
    selected = Screen(colour="#3060c0").text(20, 20, SECRET, ink="white").pixels
    assert np.ptp(box.crop_frame(redactor.redact_preview(selected, (1, 1)))) == 0
    other = Screen().text(20, 20, "Welcome back").pixels
    assert redactor.redact_preview(other, (1, 1)) is other


def test_a_secret_from_the_keyring_is_masked_by_the_next_supervisor(on_screen, tmp_path):
    use_file_keyring(on_screen, tmp_path / "keyring", KP_PASS=SECRET)
    body = "self.click(200, 294); self.input_text(self.secret('KP_PASS'))"
    on_screen.write("a.py", task_source(body))
    assert on_screen.cli("run_task", "a.py").returncode == 0
    reply = on_screen.serve()("screenshot", text=True)
    assert find_leaks(on_screen, "horse", reply) == find_images_showing(on_screen, "horse") == []


def test_a_failure_names_typed_text_that_the_task_expected_to_see(on_screen, app):
    body = """
        self.click(200, 294), self.input_text("Harbour"), self.send_key("s")
        self.expect_text("Harbour", time_out=1)"""
    record = on_screen.serve().run(body)
    assert 'text "Harbour" did not appear' in record["error"], record
    assert "Harbours" in record["failure"]["seen"][0] and "Harbour" in record["failure"]["source"]


def test_a_run_replays_if_its_label_shares_a_line_with_a_secret(on_screen, app):
    on_screen.environment["S"] = "grey-horse-47"
    app("label('Signed in as grey-horse-47', 20, 60)")
    body = """
        self.secret("S")
        self.click(self.expect_text("Signed in as", contains=True))
        assert not self.find_text("Signed in as")
        self.click(self.expect_text(f"Signed in as {self.secret('S')}"))"""
    assert on_screen.serve().run(body)["state"] == "succeeded"
    del on_screen.environment["S"]
    assert (result := on_screen.cli("replay", "--save", "login")).returncode == 0, result
    assert find_leaks(on_screen, "horse") == find_images_showing(on_screen, "horse") == []
    assert find_images_showing(on_screen, "Signed")


@pytest.mark.same_everywhere
def test_an_options_file_becomes_private_with_a_password_and_unknown_keys_are_named(project):
    body = "self.config['Password'] = 'saved-one'\nself.config['Last row'] = 3"
    project.write("t.py", task_source(body, default_config={"Password": "", "Limit": 1}))
    project.configure(onetime_tasks=[["t", "Task"]])
    (path := project.write("configs/Task.json", '{"Limt": 5, "Last row": 2}')).chmod(0o644)
    server = project.serve()
    (note,) = server("run_task", task_id="t.Task", wait=50)["notes"]
    assert "'Limt'" in note and "Did you mean 'Limit'" in note
    assert WINDOWS or stat.S_IMODE(path.stat().st_mode) == 0o600
    for task in ({"task_id": "t.Task"}, {"file_path": "t.py"}):
        record = server(
            "run_task", params={"password": SECRET, "Pasword": SECRET[::-1]}, wait=50, **task
        )
        assert record["state"] == "failed"
        assert (
            find_leaks(project, SECRET, record) == find_leaks(project, SECRET[::-1], record) == []
        )


def test_the_keyring_lists_more_names_than_one_windows_credential_holds(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEYRING", str(tmp_path / "keyring"))
    monkeypatch.setattr(keyring.core, "_keyring_backend", FileKeyring())
    keychain, names = Keychain(tmp_path), [f"A_RATHER_LONG_NAME_{n:03}" for n in range(60)]
    for name in names:
        keychain.set(name, "value")
    assert keychain.names() == names
    for name in names[5:]:
        keychain.remove(name)
    assert keychain.names() == names[:5]
