"""`ok doctor`."""

import contextlib
import os
import subprocess
import sys
from importlib import metadata
from json import loads
from typing import Any

import anyio

from ok_protocol.errors import Refusal
from ok_supervisor.cli.common import USAGE, Config, Flag, Folder, Json, print_json, project_in
from ok_supervisor.cli.session import open_session
from ok_supervisor.system.children import describe_exit

_DEEP_LIMIT = 58
_OPENCV = [
    f"opencv{contrib}-python{kind}" for contrib in ("", "-contrib") for kind in ("", "-headless")
]


def doctor(
    *,
    deep: Flag = False,
    notify: Flag = False,
    config: Config = None,
    json: Json = False,
    project: Folder = None,
) -> int:
    """Check the packages, config, tasks, display, target, capture, input, OCR and templates.

    Args:
        deep: Try capture and input on a window of our own instead, and print a report that has
            nothing personal in it. It takes the mouse and keyboard for up to a minute.
        notify: Only send a test notification.
    """
    checks = [_packages()]
    try:
        if deep:
            checks += anyio.run(_contract)
        else:
            with open_session(project_in(project, config)) as session:
                checks += (
                    [session.call("test_notification")] if notify else session.call("diagnose")
                )
    except Refusal as refusal:
        checks.append(
            {
                "check": refusal.code.removeprefix("bad_").removeprefix("no_"),
                "ok": False,
                "detail": refusal.message,
            }
        )
    if json:
        print_json(checks)
    else:
        for check in checks:
            mark = {True: "ok  ", False: "FAIL", None: "skip"}[check["ok"]]
            width = max(10, *(len(each["check"]) + 1 for each in checks))
            detail = check["detail"].replace("\n", "\n" + " " * (width + 5))
            print(f"{'warn' if check.get('warning') else mark} {check['check']:{width}}{detail}")
    return USAGE if any(check["ok"] is False for check in checks) else 0


async def _contract() -> list[dict[str, Any]]:
    from ok_supervisor.desktop.display import PrivateDisplay
    from ok_supervisor.workers.process import worker_command

    has_x11 = os.environ.get("DISPLAY") and os.environ.get("XDG_SESSION_TYPE") != "wayland"
    private = (
        None if sys.platform == "win32" or has_x11 else await PrivateDisplay.start((1920, 1080))
    )
    checks = [{"check": "display", "ok": True, "detail": "private" if private else "this desktop"}]
    own = (
        private.environment | private.bus_environment | {"XDG_SESSION_TYPE": "x11"}
        if private
        else {}
    )
    command = worker_command("ok_worker.selftest")
    try:
        done = subprocess.run(
            command, env=os.environ | own, capture_output=True, timeout=_DEEP_LIMIT
        )
        output, trouble = done.stdout, done.returncode and describe_exit(done.returncode)
    except subprocess.TimeoutExpired as late:
        output, trouble = late.stdout or b"", "hung"
    finally:
        if private:
            await private.close()
    checks += [loads(line) for line in output.splitlines() if line.startswith(b"{")]
    return checks + [{"check": "the next", "ok": False, "detail": f"it {trouble}"}] * bool(trouble)


def _opencv_works() -> bool:
    with contextlib.suppress(Exception):  # half of each build may be there
        import cv2

        return bool(cv2.getStructuringElement(cv2.MORPH_RECT, (2, 2)).all())
    return False


def _packages() -> dict[str, Any]:
    installed = {(each.name or "").lower().replace("_", "-") for each in metadata.distributions()}
    builds = [name for name in _OPENCV if name in installed]
    problems = []
    if "ok-script" in installed:
        problems.append(
            "ok-script is installed too, and both are imported as `ok`. "
            "Run `pip uninstall ok-script`, and then install ok-runtime again with --force-reinstall."
        )
    # windows-capture asks for the build with windows. Either does for us, as long as it is whole.
    if len(builds) > 1 and not ("windows-capture" in installed and _opencv_works()):
        problems.append(
            f"{' and '.join(builds)} overwrite each other. "
            f"Run `pip uninstall {' '.join(builds)}`, and then `pip install opencv-python-headless`."
        )
    detail = " ".join(problems) or f"ok-runtime {metadata.version('ok-runtime')}, nothing clashes"
    return {"check": "packages", "ok": not problems, "detail": detail}
