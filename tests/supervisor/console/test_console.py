"""The console, in Chromium."""

import contextlib
import io
import json
import re
import subprocess
import sys

import httpx2
import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from ok.core.mcp_server import discover_mcp_servers
from support.console import NASTY, TASKS, card, gui, link_in, needs_a_browser
from support.desktop import until
from support.pictures import write_catalogue
from support.runtime import alive, take_the_last_port, task_source

pytestmark = [needs_a_browser, pytest.mark.usefixtures("with_tasks")]


def test_a_card_edits_options_starts_shows_progress_and_stops(project, visit):
    page = visit(gui(project))
    greet = card(page, "Greet")
    expect(greet).to_contain_text(NASTY)
    greet.get_by_label("Times").fill("12")
    page.keyboard.press("Enter")
    expect(greet).to_contain_text("nine at most")
    greet.get_by_role("button", name="Undo").click()
    expect(greet.get_by_label("Times")).to_have_value("1")
    greet.get_by_label("Times").fill("3")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    greet.get_by_label("Mood").select_option("eager")
    saved, wanted = project.root / "configs/Greet.json", {"Times": 3, "Loud": True, "Mood": "eager"}
    until(
        lambda: (
            page.wait_for_timeout(20)
            or (saved.exists() and json.loads(saved.read_bytes()) == wanted)
        )
    )
    greet.get_by_role("button", name="Start").click()
    expect(greet).to_contain_text('{"Times":3,"Loud":true,"Mood":"eager"}')
    expect(page.get_by_role("listitem").filter(has_text=NASTY)).to_be_visible()
    card(page, "Fail").get_by_role("button", name="Start").click()
    expect(card(page, "Fail")).to_contain_text("queued")
    page.wait_for_timeout(400)  # any sooner after Start, it could be taken for a double-click
    greet.get_by_role("button", name="Stop").click()
    expect(greet).to_contain_text("cancelled")
    expect(card(page, "Fail")).to_contain_text("did not appear")


def test_a_card_shows_a_run_from_before_the_console_was_opened(project, visit):
    project.cli("run_task", "Fail")
    page = visit(gui(project))
    expect(card(page, "Fail")).to_contain_text("did not appear")
    expect(card(page, "Greet")).to_contain_text("No recent run")


def test_a_trigger_runs_while_it_is_enabled(project, visit):
    watch = card(visit(gui(project)), "Watch")
    expect(watch).to_contain_text("Off")
    watch.get_by_role("switch").click()
    expect(watch).to_contain_text(re.compile(r"Watching.*Looks\d\d"))
    watch.get_by_role("switch").click()
    expect(watch).to_contain_text("Off")
    saved = project.root / "configs/Watch.json"
    until(lambda: json.loads(saved.read_bytes()) == {"_enabled": False})


def test_the_mcp_switch(project, visit):
    def servers():
        return discover_mcp_servers([project.root])

    server = gui(project)
    page = visit(server, "Settings")
    switch = page.get_by_role("switch", name="Enable MCP Server")

    def turn_on(answer="Enable"):
        switch.click()
        expect(page.get_by_role("dialog")).to_contain_text("your account's permissions")
        page.get_by_role("button", name=answer, exact=True).click()

    turn_on("Cancel")
    expect(switch).not_to_be_checked()
    assert servers() == [] and project.cli("status").returncode == 0
    for turn_off in (switch, page.get_by_role("button", name="Reset")):
        turn_on()
        expect(switch).to_be_checked()
        server.connect()
        assert server.result("return 1") == 1
        server.connection.close()
        turn_off.click()
        expect(switch).not_to_be_checked()
        assert servers() == [] == list(project.root.glob("logs/mcp/connections/*"))
        with pytest.raises(httpx2.ConnectError):
            httpx2.post(server.record["url"], trust_env=False)
    turn_on()
    expect(switch).to_be_checked()
    server.close()
    gui(project)
    assert len(servers()) == 1


def test_a_failure_to_enable_mcp_leaves_the_switch_off(project, visit):
    with take_the_last_port():
        page = visit(gui(project, "--port", "65535"), "Settings")
        page.get_by_role("switch").click()
        page.get_by_role("button", name="Enable", exact=True).click()
        expect(page.get_by_role("main")).to_contain_text("Every port from 65535 up is taken")
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert not (project.root / "configs/Basic Options.json").exists()


def test_a_missing_mcp_library_leaves_the_switch_off_and_the_console_working(project, visit):
    project.environment["PYTHONPATH"] = str(
        project.write("../site/fastmcp.py", "import absent").parent
    )
    page = visit(gui(project, "--mcp"), "Settings")
    expect(page.get_by_role("main")).to_contain_text("MCP cannot start: No module named 'absent'")
    expect(page.get_by_role("switch")).not_to_be_checked()


@pytest.mark.parametrize("way", ["flag", "config"])
def test_opting_in_to_mcp_at_the_start(project, way):
    project.configure(mcp={"enabled": way == "config", "port": 0})
    gui(project, *["--mcp"] * (way == "flag"))
    assert len(discover_mcp_servers([project.root])) == 1


def test_the_console_replaces_a_headless_supervisor_and_is_not_replaced(project, visit):
    headless = project.serve()
    assert "ok gui --attach" in project.cli("status").stdout
    page = visit(project.cli("gui", "--attach", "--no-browser").stdout, "Settings")
    expect(page.get_by_role("switch", name="Enable MCP")).to_be_checked()
    assert project.cli("gui", "--config", "nope:config").returncode == 2 and headless("list_tasks")
    console = gui(project)
    assert headless.process.wait(10) == 0 and discover_mcp_servers([project.root]) == []
    expect(page.get_by_role("main")).to_contain_text(f"pid {console.pid}")
    done = project.cli("mcp")
    assert done.returncode == 2 and "console is open" in done.stderr


def test_the_trace_opens_at_the_failure_and_works_by_keyboard(project, visit):
    server = gui(project)
    assert project.cli("run_task", "Fail").returncode == 1
    page = visit(server, "Runs")
    page.get_by_role("link", name="Fail", exact=True).click()
    step, chosen = (
        page.get_by_role("region", name="Step"),
        page.get_by_role("option", selected=True),
    )
    expect(chosen).to_contain_text('wait for text "Helicopter"')
    expect(step).to_contain_text('self.expect_text("Helicopter", time_out=0.2)')
    expect(step).to_contain_text(re.compile(r"NearestHello at \[.*not a match"))
    expect(step.get_by_role("img")).to_have_js_property("naturalWidth", 480)
    expect(page.get_by_label("Log")).to_contain_text("Traceback")
    page.keyboard.press("ArrowUp")
    expect(chosen).to_contain_text('click "Hello"')
    expect(step.locator("circle")).to_have_count(1)
    page.get_by_role("listbox").press("End")
    expect(step).to_contain_text(re.compile(r"tasks.py:\d+ +self.expect_text"))


def test_the_live_view_shows_matches_and_captures_only_while_it_is_open(project, visit, app):
    page = visit(gui(project), "Live view")
    image = page.get_by_role("img", name="The target application")
    expect(image).to_have_js_property("naturalWidth", 480)
    first = image.get_attribute("src")
    app("label('Changed', 40, 200)")
    expect(image).not_to_have_attribute("src", first)
    project.cli("run_task", "Fail")
    expect(page.locator("circle.click")).to_have_count(1)
    expect(page.locator("rect.hit")).to_have_count(1)
    project.write("configs/Watch.json", '{"_enabled": true}')
    project.write("tasks.py", TASKS + "        self.find_text('Changed')\n")
    project.cli("restart")
    expect(page.get_by_role("main")).to_contain_text('text "Changed"')
    expect(page.locator("circle.click")).to_have_count(0)
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Settings")
    page.wait_for_event("request", lambda request: request.url.endswith("/overview"))
    asked = []
    page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    until(lambda: page.wait_for_timeout(20) or asked.count("overview") >= 3)
    assert set(asked) == {"overview"}


def test_the_page_follows_the_dark_setting(project, visit):
    page, brightness = visit(gui(project), "Settings"), {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        brightness[scheme] = np.array(PIL.Image.open(io.BytesIO(page.screenshot()))).mean()
    assert brightness["dark"] < 100 and brightness["light"] > 200


def test_the_template_editor(project, visit):
    page = visit(gui(project), "Templates")
    expect(page.get_by_text("No features yet")).to_be_visible()
    page.get_by_role("button", name="Take screenshot").click()
    image = page.get_by_role("img", name="The screenshot to annotate")
    expect(image).to_be_visible()
    origin = image.bounding_box()
    page.mouse.move(origin["x"] + 228, origin["y"] + 128)
    page.mouse.down()
    page.mouse.move(origin["x"] + 197, origin["y"] + 97)
    page.mouse.up()
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type("dot\n")
    expect(card(page, "dot")).to_contain_text(
        re.compile(r"at \[19[678], 9[678], 31, 31\].*matches too: 1.00 at \[29")
    )
    expect(card(page, "dot").locator("svg.crop")).to_be_visible()
    card(page, "dot").get_by_role("button", name="Rename").click()
    page.get_by_label("New name").fill("spot")
    page.keyboard.press("Enter")
    expect(card(page, "spot")).to_be_visible()
    project.write("find.py", task_source("assert self.find_one('spot')"))
    assert project.cli("smoke", "find.py").returncode == 0
    card(page, "spot").get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No features yet")).to_be_visible()


def test_a_plugins_page_is_sandboxed_starts_its_task_and_reloads_with_it(project, visit):
    def write_page(word):
        script = """onmessage = (e) => { go.title = e.data.tasks[0].run?.state; go.onclick = () => parent.postMessage({start: e.data.tasks[0].task_id}, '*') };
            try { parent.document.title } catch { document.body.append('sandboxed') }"""
        project.write(
            "ok_import/extra/page.html", f"<button id=go>{word}</button><script>{script}</script>"
        )

    manifest = {
        "file_name": "extra",
        "script_name": "Extra",
        "version": "1",
        "tasks": [["job", "Job"]],
        "page": "page.html",
    }
    project.write("ok_import/extra/manifest.json", json.dumps(manifest))
    project.write("ok_import/extra/job.py", task_source("Path('ran').touch()", name="Job"))
    write_page("First")
    server = gui(project, "--mcp")
    page = visit(server, "Extra")
    frame = page.frame_locator("iframe")
    expect(frame.locator("body")).to_contain_text("sandboxed")
    until(
        lambda: frame.get_by_role("button", name="First").click() or (project.root / "ran").exists()
    )
    expect(frame.get_by_role("button")).to_have_attribute("title", "succeeded")
    write_page("Second")
    page.wait_for_timeout(700)
    expect(frame.get_by_role("button")).to_have_text("First")
    server.connect()
    server("reload_tasks", task_ids=["ok_import.extra.job.Job"], wait=50)
    expect(frame.get_by_role("button")).to_have_text("Second")


def test_it_recovers_when_the_worker_or_the_supervisor_restarts(project, visit):
    server = gui(project)
    page = visit(server)
    health = page.get_by_role("region", name="Worker")
    for button in ("Restart", "Kill"):
        expect(health).to_contain_text("idle")
        pid = re.search(r"\d+", health.inner_text())[0]
        health.get_by_role("button", name=button).click()
        expect(health).to_contain_text(re.compile(rf"Worker (?!{pid})\d+idle"))
        assert not alive(int(pid))
    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("not running")
    expect(health).to_contain_text("unknown")
    expect(page.locator("main")).to_have_attribute("inert", "")
    config = (project.root / "src/config.py").read_text()
    project.write("src/config.py", "import nowhere")
    gui(project)
    expect(page.get_by_role("alert")).to_contain_text("No module named 'nowhere'")
    project.write("src/config.py", config)
    health.get_by_role("button", name="Restart").click()
    expect(card(page, "Greet")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()


def test_a_long_history_and_a_huge_log_are_shown_a_part_at_a_time(project, visit):
    server = gui(project)
    project.write(
        "flood.py", task_source("for n in range(900): self.log_debug(f'line {n} ' + 'x' * 11_000)")
    )
    project.cli("smoke", "flood.py")
    (real,) = project.root.glob("logs/mcp/2*")
    record = json.loads((real / "status.json").read_bytes())
    for number in range(10_000):
        folder = real.with_name(f"20200101-000000-{number:06}-0000")
        folder.mkdir()
        (folder / "status.json").write_text(
            json.dumps(record | {"run_id": folder.name, "file_path": "old.py"})
        )
    (folder / "status.json").write_text("{")
    page = visit(server, "Runs")
    expect(page.get_by_role("row")).to_have_count(51)
    page.get_by_role("button", name="Show older runs").dblclick()
    expect(page.get_by_role("row")).to_have_count(101)
    page.get_by_role("link", name="old.py").last.click()
    page.go_back()
    expect(page.get_by_role("link", name="old.py").last).to_be_in_viewport()
    page.get_by_role("link", name="flood.py").click()
    expect(page.get_by_role("option")).to_have_count(500)
    log = page.get_by_label("Log")
    expect(log).to_contain_text("line 899")
    assert len(log.text_content()) < 200_000 and "line 880" not in log.text_content()
    page.get_by_role("button", name="Show earlier lines").click()
    expect(log).to_contain_text("line 880")


def test_every_route_is_guarded(project, visit):
    server = gui(project)
    project.write("secret.png", "mine")
    project.cli("run_task", "Fail")
    (run,) = project.root.glob("logs/mcp/2*")
    (run / "link.png").symlink_to(project.root / "secret.png")
    link, page = link_in(server.output.read_text()), visit(server)
    base = page.url.partition("#")[0]
    assert "ticket" not in page.url and page.evaluate("document.cookie") == ""
    with httpx2.Client(trust_env=False) as stranger:
        for url in (
            link,
            base,
            f"{base}app.js",
            f"{base}picture?path={run / 'failure.png'}",
            f"{base}plugin/x",
        ):
            assert stranger.get(url).status_code == 401
        assert stranger.post(f"{base}api/overview").status_code == 401
    (cookie,) = page.context.cookies()
    with httpx2.Client(trust_env=False, cookies={cookie["name"]: cookie["value"]}) as user:
        assert "frame-ancestors 'none'" in user.get(base).headers["content-security-policy"]
        assert (
            user.post(f"{base}api/overview", headers={"Origin": "http://127.0.0.1:1"}).status_code
            == 403
        )
        assert user.get(base, headers={"Host": "example.test"}).status_code == 421
        assert (
            user.get(f"{base}picture", params={"path": str(run / "failure.png")}).status_code == 200
        )
        for path in (
            project.root / "secret.png",
            run / "link.png",
            run / "../../../secret.png",
            run / "status.json",
        ):
            assert user.get(f"{base}picture", params={"path": str(path)}).status_code == 404
        assert user.get(f"{base}..%2Fapp.py").status_code == 404


def test_ok_start_gives_the_worker_that_very_dict_and_opens_the_browser(project):
    project.write(
        "show.py",
        task_source("return [self.debug, self.executor.config['twice'](21)]", name="Show"),
    )
    project.write(
        "main.py",
        """
        import threading
        from ok import OK
        from src.config import config
        config.update(debug=True, twice=lambda n: 2 * n, lock=threading.Lock())
        config["mcp"]["enabled"] = True
        config["onetime_tasks"].append(["show", "Show"])
        OK(config).start()
        print("returned")""",
    )
    opened = project.root / "opened"
    project.write("browser", '#!/bin/sh\necho "$1" > opened.part && mv opened.part opened').chmod(
        0o755
    )
    options = {
        "cwd": project.root,
        "env": project.environment | {"BROWSER": "./browser"},
        "stdout": subprocess.PIPE,
    }
    with (
        subprocess.Popen([sys.executable, "main.py"], **options) as process,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(process.terminate)
        until(opened.exists)
        assert httpx2.get(opened.read_text().strip(), trust_env=False).status_code == 303
        assert json.loads(project.cli("run_task", "Show", "--json").stdout)["result"] == [True, 42]
        assert len(discover_mcp_servers([project.root])) == 1
        project.cli("stop")
        assert process.communicate(timeout=20)[0].endswith(b"returned\n")
    assert not list(project.root.glob("logs/runtime/*.pickle"))


def test_global_options_and_tasks_are_shown_in_the_projects_language(project, visit):
    words = {"Greet": "问候", "Times": "次数", "calm": "平静", "Keys": "按键", "Jump": "跳跃"}
    write_catalogue(project.root, "zh_CN", "ok", words)
    project.write(
        "tasks.py", f"{TASKS}\nFail.supported_languages = ['en_US']\nGreet.group_name = 'Daily'"
    )
    more = "from ok import ConfigOption\nconfig['global_configs'] = [ConfigOption('Keys', {'Jump': 'space'})]"
    more += f"\nconfig |= {{'version': 1.5, 'about': '<b>Free</b>{NASTY}', 'links': {{'default': {{'home': 'javascript:1'}}}}}}"
    project.write("src/config.py", (project.root / "src/config.py").read_text() + more)
    project.write("configs/Greet.json", '{"Times": 77}')
    page = visit(gui(project), "Settings")
    expect(page.get_by_label("Project", exact=True)).to_contain_text(
        re.compile("1.5.*javascript:1Free$")
    )
    expect(page.get_by_label("Project", exact=True).get_by_role("link")).to_have_count(0)
    page.get_by_label("Language").select_option("zh_CN")
    page.get_by_label("按键").get_by_label("跳跃").fill("j")
    page.keyboard.press("Enter")
    until(lambda: (project.root / "configs/Keys.json").exists())
    assert json.loads((project.root / "configs/Keys.json").read_bytes()) == {"Jump": "j"}

    page.get_by_role("link", name="Tasks").click()
    card = page.get_by_role("article", name="问候")
    expect(page.get_by_role("heading", name="Daily")).to_be_visible()
    expect(page.get_by_role("article", name="Fail")).to_have_count(0)
    expect(card.get_by_role("option").first).to_have_text("平静")
    expect(card).to_contain_text("cannot be 77")
    card.get_by_role("button", name="Use this one").click()
    expect(card).not_to_contain_text("cannot be 77")
    expect(card.get_by_label("次数")).to_have_value("1")
