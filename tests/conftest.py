import contextlib
import os
import sys

import pytest

from ok import BaseTask, generate_templates
from ok.test import Harness
from support.desktop import WINDOWS, App, Display
from support.pictures import write_coco
from support.runtime import Project

EXPECTED_SKIPS = {
    "the corpus is not part of the project",
    "needs an X11 window manager",
    "minimising needs a window manager",
    "mounting needs root",
    "a remote screen has no windows",
}
EXPECTED_SKIPS |= (
    {
        "Linux",
        "X11",
        "POSIX signals",
        "a private display",
        "Windows always has a desktop",
        "links need a privilege there",
        "mounts a small file system",
        "needs a pseudo-terminal",
        "needs Debian's Chromium",
        "needs fonts-wqy-microhei",
        "needs galculator",
        "needs git",
        "needs Chromium or Edge",
        "Wine",
    }
    if WINDOWS
    else {"Windows"}
)


@pytest.fixture(scope="session")
def display():
    with contextlib.closing(Display()) as display:
        yield display


@pytest.fixture
def app(display):
    with contextlib.closing(App(display)) as app:
        yield app


@pytest.fixture
def project(tmp_path, request):
    """An empty project with no display, in a folder whose name is awkward on purpose."""
    with contextlib.closing(Project(tmp_path / "我的 project")) as project:
        # A spare worker is a quarter of a supervisor's cost to start, and these are about processes.
        project.spare = request.path.parent.name in ("app", "mcp", "workers")
        project.uses_mcp = request.path.parent.name in ("app", "cli", "console", "mcp", "tests")
        yield project


@pytest.fixture
def on_screen(project, display, app):
    """A project whose target is `app`."""
    project.environment |= display.environment
    project.configure(windows={"title": app.title}, worker={"stop_grace": 0.5})
    return project


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A supervisor with no display, for the tests of a module that leave it as they found it."""
    with contextlib.closing(Project(tmp_path_factory.mktemp("shared") / "我的 project")) as project:
        project.configure()
        yield project.serve()


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """Make a task that sees pictures. `shots` are annotated screenshots, as for `write_coco`."""
    root = tmp_path / "我的 project"
    root.mkdir(exist_ok=True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with contextlib.ExitStack() as stack:

        def offline(*shots, export=True, config=None):
            source, target = (
                root / name / "coco_annotations.json" for name in ("ok_templates", "assets")
            )
            if shots:
                write_coco(source if export else target, *shots)
            if shots and export:
                generate_templates(source, target)
            harness = stack.enter_context(contextlib.closing(Harness(config or {}, root)))
            task = harness.task(BaseTask)
            task.see, task.sent = (
                lambda *images: harness.set_images(*images) or task,
                harness.inputs,
            )
            return task

        offline.root = root
        yield offline


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that is skipped for want of something that CI should have is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in EXPECTED_SKIPS:
            report.outcome, report.longrepr = "failed", f"An unexpected skip: {reason}"
    return report
