"""One secret goes through every public method, tool and command, and is in nothing that they write.

The methods, tools and commands are enumerated, so a new one is covered without being listed here.
"""

import contextlib
import inspect
import json
import sys
from pathlib import Path

import pytest

from ok import BaseTask
from ok_supervisor.cli.main import COMMANDS
from support.desktop import TARGET_APP, WINDOWS, App, Display, until
from support.runtime import Project, task_source
from support.secrets import find_images_showing, find_leaks
from support.tk_form import FORM

MARKER = "Qz7kW9"  # no escaping changes it, so it is in every form of the secret
CANARY = f"{MARKER}&<x>/é 4mPd"
# Calls each method twice: with the secret for its required parameters, then for all that take text.
CALL_EVERY_METHOD = """
secret = self.secret("CANARY")
for name in METHOD_NAMES:
    parameters = inspect.signature(getattr(self, name), annotation_format=Format.STRING).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    positional = [secret for p in parameters if p.kind is p.VAR_POSITIONAL]
    required = {p.name: secret for p in named if p.default is p.empty}
    textual = {p.name: secret for p in named if re.search("str|Name|object|Any", str(p.annotation))}
    flags = {p.name: True for p in named if p.name in ("screenshot", "log", "notify", "show_box")}
    for arguments in (required, required | textual | flags):
        try:
            results.append(getattr(self, name)(*positional, **arguments))
        except Exception as error:
            self.log_error(name, error)
return results
"""
PRINT_EVERY_FORM = """
secret = self.secret("CANARY")
forms = [secret, urlencode({"q": secret}), quote(secret), html.escape(secret), ascii(secret),
         repr(secret.encode()), json.dumps(json.dumps({"a": secret})), secret[:12], reprlib.repr(secret * 3)]
for form in forms:
    print(form), os.write(2, form.encode() + b"\\n"), self.log_info(form), self.info_set(form, form)
    threading.Thread(target=print, args=[form]).start()
self.screenshot(secret), self.draw_boxes(secret, self.box_of_screen(0, 0, 0.1, 0.1), debug=False)
self.screenshot(show_box=True), self.log_info("state", screenshot=True, images=self.frame)
"""
IMPORTS = """
import html, inspect, json, re, reprlib, threading
from annotationlib import Format
from urllib.parse import quote, urlencode
results = []
"""
# These end or block the run that calls them, or are hooks that take no text.
SKIPPED_METHODS = {"disable", "pause", "run", "after_init"}
# These serve until they are stopped, or set up a project.
SKIPPED_COMMANDS = {"mcp", "gui", "demo", "init", "stop"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with (
        contextlib.closing(Display()) as display,
        contextlib.closing(App(display, "the form")) as form,
        contextlib.closing(Project(tmp_path_factory.mktemp("canary") / "p")) as project,
    ):
        form(f"exec({FORM!r}, globals())")
        form("root.geometry('560x240')")
        project.environment |= display.environment | {"CANARY": CANARY}
        options = {"default_config": {"Code": ""}, "config_type": {"Code": {"secret": True}}}
        project.write("job.py", task_source("raise ValueError(self.config['Code'])", **options))
        project.configure(
            windows={"title": "the form"}, onetime_tasks=[["job", "Task"]], wait_until_timeout=0.5
        )
        server = project.serve()
        server.form, server.replies = form, []
        yield server


def assert_no_leak(server):
    assert find_leaks(server.project, MARKER, *server.replies) == []
    assert find_images_showing(server.project, MARKER[:5]) == []


def show_canary(server):
    server.form(f"name.delete(0, 'end'), name.insert(0, {CANARY!r})")


def test_act_returns_no_secret_that_it_reads_back(server):
    steps = [
        {"do": ["fill_field", "Name", {"secret": "CANARY"}]},
        {"key": "shift+home"},
        {"do": ["copy_text"]},
        {"key": "end"},
        {"do": ["read_field", "Name"]},
    ]
    server.replies.append(reply := server("act", steps=steps))
    assert server.form("name.get()") == CANARY, reply
    assert [found["result"] for found in reply["found"]] == ["***", "***"]
    assert_no_leak(server)


def test_every_form_of_it_is_masked_in_logs_results_errors_and_saved_replays(server):
    show_canary(server)
    record = server.run(PRINT_EVERY_FORM + "return forms", top=IMPORTS)
    assert record["state"] == "succeeded", record
    assert server.project.cli("replay", "--save", "canary").returncode == 0
    server.replies += [
        record,
        server.run(PRINT_EVERY_FORM + "raise ValueError(forms)", top=IMPORTS),
        server.run(verify_start_state="return self.secret('CANARY') * 9"),
        server.run(
            "return [self.secret('CANARY').encode() * 20, type('T', (), {'__repr__': lambda _: 'x' * 90 + self.secret('CANARY') * 9})()]"
        ),
        server.run("self.frame, print(self.secret('CANARY'), end=''), os._exit(1)"),
    ]
    assert_no_leak(server)


def test_every_public_method(server):
    show_canary(server)
    names = [name for name, _ in inspect.getmembers(BaseTask, inspect.isfunction) if name[0] != "_"]
    names = [name for name in names if name not in SKIPPED_METHODS]
    record = server.run(CALL_EVERY_METHOD, top=f"{IMPORTS}METHOD_NAMES = {names}")
    server.replies.append(
        record := until(lambda: (r := server.finish(record))["finished_at"] and r, 150)
    )
    assert record["state"] == "succeeded" and len(names) > 90, record
    assert_no_leak(server)


def test_every_tool(server):
    show_canary(server)
    running = server.begin("self.secret('CANARY'), self.frame, self.sleep(600)")
    until(lambda: (Path(running["artifact_directory"]) / "frames").exists())
    server.replies.append(cached := server("screenshot"))
    assert cached["cached"]
    server("stop_task", run_id=running["run_id"], wait=50)
    connection = server.connection
    for tool in connection.portal.call(connection.client.list_tools).tools:
        properties = tool.input_schema.get("properties", {})
        required = dict.fromkeys(tool.input_schema.get("required", []), CANARY)
        for arguments in (required, dict.fromkeys(properties, CANARY)):
            server.replies.append(connection.raw(tool.name, **arguments).model_dump())
    server.replies += [
        server("run_task", task_id="job.Task", params={"Code": CANARY}, repeat=2, wait=50),
        server("screenshot", text=True, elements=True),
        server("add_template", name="field", bbox=[0, 0, 500, 60]),
        server("get_runtime_status"),
    ]
    assert_no_leak(server)


def test_every_command(server):
    show_canary(server)
    commands = [
        ["scheduler", "add", "Task", "--at", "07:00", "--param", f"Code={CANARY}"],
        ["scheduler", "list"],
        ["scheduler", "list", "--json"],
        ["run_task", "Task", "--param", f"Code={CANARY}", "--json"],
        ["status", "--json"],
        *([name] for group in COMMANDS.values() for name in group if name not in SKIPPED_COMMANDS),
    ]
    for command in commands:
        result = server.project.cli(*command)
        server.replies.append(result.stdout + result.stderr)
    assert "Code=***" in server.project.cli("scheduler", "list").stdout
    assert_no_leak(server)


@pytest.mark.skipif(WINDOWS, reason="X11")
def test_a_launched_application_inherits_no_secret_and_its_log_is_masked(project, display):
    echo = """
import os
open("environment.json", "w").write(json.dumps(dict(os.environ)))
entry.bind("<Return>", lambda event: print("got", repr(entry.get()), flush=True))
root.mainloop()"""
    source = Path(TARGET_APP).read_text("utf-8").replace("root.mainloop()", echo)
    launch = [sys.executable, str(project.write("app.py", source)), "echoing"]
    hidden = ["CANARY", "LATER", "HOOKS", "DB_PASSWORD", "DIRECT_HOOK"]
    project.environment |= display.environment | {
        name: f"json://127.0.0.1/{name}" for name in hidden
    }
    project.environment |= {"LATER": CANARY, "JAVA_HOME": "/opt/java", "API_TOKEN": "inherited"}
    project.configure(
        windows={"title": "echoing", "launch": launch, "env": {"API_TOKEN": "given"}},
        notify={"urls": [project.environment["DIRECT_HOOK"]], "urls_secret": "HOOKS"},
    )
    project.write("first.py", task_source("self.secret('CANARY')", top="NAME = 'LATER'"))
    project.write(
        "second.py",
        task_source(
            "self.click(200, 294), self.input_text(self.secret(first.NAME) + '\\n')",
            top="import first",
        ),
    )
    project.write("close.py", task_source("self.executor.device.ask_to_close()"))
    try:
        for task in ("first.py", "second.py"):  # each has a supervisor of its own
            assert project.cli("run_task", task).returncode == 0
        until(lambda: "got '***'" in (project.root / "logs/target.log").read_text("utf-8"))
    finally:
        project.cli("run_task", "close.py")
    environment = json.loads((project.root / "environment.json").read_bytes())
    assert not environment.keys() & hidden and find_leaks(project, MARKER) == []
    assert (environment["JAVA_HOME"], environment["API_TOKEN"]) == ("/opt/java", "given")
