"""The console in Chromium, and a project with a few tasks for it."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.desktop import WINDOWS

BROWSER = shutil.which("chromium") or shutil.which(
    "msedge", path=r"C:\Program Files (x86)\Microsoft\Edge\Application"
)
needs_a_browser = pytest.mark.skipif(WINDOWS and not BROWSER, reason="needs Chromium or Edge")
expect.set_options(timeout=30_000)

NASTY = "<img src=x onerror=alert(1)>"
TASKS = f"""
from pathlib import Path
from ok import BaseTask, TriggerTask

class Greet(BaseTask):
    name = "Greet"
    description = {NASTY!r}
    default_config = {{"Times": 1, "Loud": False, "Mood": "calm"}}
    config_description = {{"Times": "How often"}}
    config_type = {{"Mood": {{"type": "drop_down", "options": ["calm", "eager"]}}}}

    def validate_config(self, key, value):
        return "nine at most" if key == "Times" and value > 9 else None

    def reset_to_start(self):
        raise AssertionError("Start must not reset")

    def run(self):
        self.info_set("Options", dict(self.config))
        self.log_info({NASTY!r}, notify=True)
        while not Path("go").exists():
            self.sleep(0.02)

class Fail(BaseTask):
    def run(self):
        self.click(self.expect_text("Hello"))
        self.expect_text("Helicopter", time_out=0.2)

class Watch(TriggerTask):
    def run(self):
        self.info_incr("Looks")
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def with_tasks(project, display, app):
    app("label('Hello', 40, 40), canvas.create_oval(200, 100, 224, 124, fill='red')")
    app("canvas.create_oval(300, 100, 324, 124, fill='red'), canvas.focus_set()")
    project.environment |= display.environment
    project.write("tasks.py", TASKS)
    project.configure(
        windows={"title": app.title},
        onetime_tasks=[["tasks", "Greet"], ["tasks", "Fail"]],
        trigger_tasks=[["tasks", "Watch"]],
        mcp={"port": 0},
    )


def gui(project, *options):
    return project.serve("gui", "--no-browser", *options, connect=False)


def link_in(text):
    return re.search(r"http://\S+ticket=\S+", text)[0]


@pytest.fixture
def visit(browser, with_tasks):
    """Open a console's link. Any script error, dialog or request elsewhere fails the test."""
    with browser.new_context() as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message))
        page.on(
            "console", lambda line: "Content Security" in line.text and trouble.append(line.text)
        )
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1", "data:")) or trouble.append(r.url),
        )

        def visit(server, to="Tasks"):
            page.goto(link_in(server if isinstance(server, str) else server.output.read_text()))
            page.get_by_role("link", name=to, exact=True).click()
            expect(page.get_by_role("heading", level=1)).to_have_text(to)
            return page

        yield visit
    assert trouble == []


def card(page, name):
    return page.get_by_role("article", name=name, exact=True)
