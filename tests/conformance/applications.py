"""Launching each subject on a private display, as the target of a project."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.runtime import Project
from support.vnc import await_port, free_port

SUBJECT_DIRECTORY = Path(__file__).with_name("subjects")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ok-runtime/conformance")
WEB_LIBRARIES = ("mui", "react_select", "ag_grid", "django_admin")
BROWSERS = ("chromium", "firefox")
TOOLKITS = ("gtk3", "gtk4", "qt6", "tk")
CHROMIUM_OPTIONS = """--force-renderer-accessibility --user-data-dir=logs/profile --no-first-run --disable-gpu
--disable-quic --disable-background-networking --disable-component-update --disable-sync --test-type
--disable-features=AutofillServerCommunication,Translate --window-position=0,0""".split()  # noqa: SIM905
FIREFOX_PREFERENCES = {
    "app.update.auto": False,
    "browser.aboutwelcome.enabled": False,
    "browser.formfill.enable": False,
    "browser.preonboarding.enabled": False,
    "browser.shell.checkDefaultBrowser": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # only addresses on loopback are used
    "termsofuse.bypassNotification": True,
    "toolkit.telemetry.enabled": False,
}


def build_browser_target(project, browser, url):
    """Return the `windows` section that opens `url`."""
    if browser == "chromium":
        sandbox_options = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = ["chromium", *CHROMIUM_OPTIONS, *sandbox_options, f"--app={url}"]
        return {"exe": "chromium", "launch": command, "size": [1000, 700]}
    lines = (
        f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in FIREFOX_PREFERENCES.items()
    )
    profile = project.write("profile/user.js", "\n".join(lines)).parent
    program = shutil.which("firefox-esr") or "firefox"
    command = [program, "--no-remote", "--profile", str(profile), url]
    return {
        "exe": ["firefox-esr", "firefox", "firefox-bin"],
        "launch": command,
        "size": [1000, 780],
    }


def build_toolkit_target(toolkit, oracle):
    if toolkit.startswith("gtk"):
        command = [
            str(CACHE / "gtk/bin/python"),
            str(SUBJECT_DIRECTORY / "gtk_subject.py"),
            f"{toolkit[-1]}.0",
        ]
    else:
        command = [sys.executable, str(SUBJECT_DIRECTORY / f"{toolkit[:2]}_subject.py")]
    environment = {
        "GSK_RENDERER": "cairo",
        "GDK_DISABLE": "gl,vulkan",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    return {"title": "Subject", "launch": [*command, str(oracle.port)], "env": environment}


@contextlib.contextmanager
def serve_django(project, oracle):
    port = free_port()
    command = [
        sys.executable,
        "-B",
        str(SUBJECT_DIRECTORY / "django_site.py"),
        str(port),
        str(oracle.port),
    ]
    with (project.root / "django.log").open("wb") as log:
        process = subprocess.Popen(
            [*command, str(project.root / "django.db")], stdout=log, stderr=log
        )
    try:
        await_port(port, process)
        yield f"http://127.0.0.1:{port}/admin/auth/order/add/"
    finally:
        process.kill(), process.wait()


@contextlib.contextmanager
def open_project(directory):
    with contextlib.closing(Project(directory)) as project:
        project.uses_mcp = project.spare = False
        project.environment["HOME"] = str(project.write("home/.keep", "").parent)
        yield project


def serve_target(project, target, **config):
    """Return a supervisor whose target has been launched."""
    private_display = {"private_display": True, "display_size": [1100, 850]}
    project.configure(windows=target | private_display, start_timeout=90, **config)
    server = project.serve()
    record = server.run("self.frame")
    while not record["finished_at"]:
        record = server.finish(record)
    assert record["state"] == "succeeded", record
    return server


@contextlib.contextmanager
def open_subject(directory, oracle, subject, *, uses_elements):
    """`subject` is a toolkit, or a library and a browser, such as "mui-firefox"."""
    with contextlib.ExitStack() as stack:
        project = stack.enter_context(open_project(directory))
        library, _, browser = subject.partition("-")
        if library == "django_admin":
            target = build_browser_target(
                project, browser, stack.enter_context(serve_django(project, oracle))
            )
        elif browser:
            url = f"http://127.0.0.1:{oracle.port}/{library}?oracle={oracle.port}"
            target = build_browser_target(project, browser, url)
        else:
            target = build_toolkit_target(subject, oracle)
        server = serve_target(
            project, target | ({} if uses_elements else {"elements": False}), wait_until_timeout=6
        )
        oracle.send_command("reset")
        yield server
