"""Starting a supervisor at log-in: a systemd user unit, an XDG autostart entry or a Windows task."""

import contextlib
import getpass
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import save_users_file
from ok_supervisor.project import Project
from ok_supervisor.system.children import start_detached

_UNIT = """[Unit]
Description=ok-runtime's scheduler
{dependencies}
[Service]
ExecStart={command}
Restart=on-failure
RestartSec=30
# Stopping it cancels a run in good order, and leaves the user's applications open.
KillMode=process

[Install]
WantedBy={wanted_by}
"""
# By default, Windows would end it after three days, and as soon as a laptop is unplugged.
_TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals><Principal id="user"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal></Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
    <RestartOnFailure><Interval>PT1M</Interval><Count>3</Count></RestartOnFailure>
  </Settings>
  <Actions Context="user"><Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec></Actions>
</Task>
"""  # noqa: E501


_DESKTOP_ENTRY = """[Desktop Entry]
Type=Application
Name=ok-runtime's scheduler
Exec={command}
NoDisplay=true
"""
_GRAPHICAL_TARGET = "graphical-session.target"
_MANUAL_ADVICE = "Have your desktop start `ok gui --no-browser --project FOLDER` at log-in instead."


def install(project: Project) -> str:
    """Start the supervisor now and from now on. Return a sentence that says what was installed."""
    name = _name(project)
    if sys.platform == "win32":
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "task.xml")).write_text(windows_task(project), "utf-16")
            _run("schtasks", "/Create", "/F", "/TN", name, "/XML", str(path))
        _run("schtasks", "/Run", "/TN", name)
        return f"Installed the task {name}. The supervisor starts now, and at each log-in."
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        if _is_on_desktop() and not _is_graphical_target_active():
            return _install_desktop_entry(project, name)
        return _install_unit(project, name)


def uninstall(project: Project) -> None:
    name = _name(project)
    if sys.platform == "win32":
        _run("schtasks", "/Delete", "/F", "/TN", name)
    elif _get_unit_path(name).exists() or _get_desktop_entry_path(name).exists():
        _remove_unit(name)
        _get_desktop_entry_path(name).unlink(missing_ok=True)
    else:
        raise Refusal(
            Code.BAD_ARGUMENT,
            f"Nothing is installed for this project: {_get_unit_path(name)} is not there.",
        )


def _install_unit(project: Project, name: str) -> str:
    _run("systemctl", "--user", "daemon-reload")  # first, so that nothing is left if it fails
    if not (_is_on_desktop() or Path("/var/lib/systemd/linger", getpass.getuser()).exists()):
        _run(
            "loginctl",
            "enable-linger",
            advice="Without lingering, systemd stops the supervisor when you log out. "
            "Run `sudo loginctl enable-linger $USER`, and install again.",
        )
    save_users_file(path := _get_unit_path(name), systemd_unit(project).encode())
    _run("systemctl", "--user", "enable", "--now", path.name)
    _get_desktop_entry_path(name).unlink(missing_ok=True)
    event = "log-in" if _is_on_desktop() else "boot"
    return f"Installed {path}. The supervisor starts now, and at each {event}."


def _install_desktop_entry(project: Project, name: str) -> str:
    """For desktops that never activate graphical-session.target, such as XFCE, Cinnamon and i3."""
    _remove_unit(name)
    save_users_file(path := _get_desktop_entry_path(name), build_desktop_entry(project).encode())
    start_detached([sys.executable, *_arguments(project)], cwd=project.root)
    return (
        f"Installed {path}. The supervisor starts now, and at each log-in to a desktop that runs "
        "XDG autostart entries. A bare window manager such as i3 needs `dex --autostart` for that."
    )


def _remove_unit(name: str) -> None:
    if (path := _get_unit_path(name)).exists():
        _run("systemctl", "--user", "disable", "--now", path.name)
        path.unlink()


def _is_on_desktop() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _is_graphical_target_active() -> bool:
    with contextlib.suppress(Refusal):
        _run("systemctl", "--user", "is-active", _GRAPHICAL_TARGET)
        return True
    return False


def systemd_unit(project: Project) -> str:
    def quote_argument(argument: str) -> str:
        escaped = re.sub(r'["\\]', r"\\\g<0>", argument).replace("\n", r"\n")
        return '"{}"'.format(re.sub("[%$]", r"\g<0>\g<0>", escaped))

    # systemd refuses a program whose path has a quote or a dollar sign, but takes it as an argument.
    command = ["/usr/bin/nice", "-n", "0", sys.executable, *_arguments(project)]
    if not re.search(r"""[$'"\\]""", sys.executable):
        command = command[3:]
    dependencies = f"After={_GRAPHICAL_TARGET}\nPartOf={_GRAPHICAL_TARGET}\n"
    return _UNIT.format(
        command=" ".join(map(quote_argument, command)),
        dependencies=dependencies if _is_on_desktop() else "",
        wanted_by=_GRAPHICAL_TARGET if _is_on_desktop() else "default.target",
    )


def build_desktop_entry(project: Project) -> str:
    def quote_argument(argument: str) -> str:
        # The specification has two layers: the quoting of an argument, then the escapes of a value.
        escaped = re.sub(r'["`$\\]', r"\\\g<0>", argument).replace("\\", "\\\\")
        return '"{}"'.format(escaped.replace("\n", r"\n").replace("%", "%%"))

    command = [sys.executable, *_arguments(project)]
    return _DESKTOP_ENTRY.format(command=" ".join(map(quote_argument, command)))


def windows_task(project: Project) -> str:
    windowless = Path(sys.executable).with_name("pythonw.exe")
    return _TASK.format(
        user=escape("\\".join(os.environ.get(n, "") for n in ("USERDOMAIN", "USERNAME"))),
        program=escape(str(windowless if windowless.exists() else sys.executable)),
        arguments=escape(subprocess.list2cmdline(_arguments(project))),
    )


def _arguments(project: Project) -> list[str]:
    config = ["--config", project.config] if project.config else []
    return ["-m", "ok", "gui", "--no-browser", "--project", str(project.root), *config]


def _name(project: Project) -> str:
    digest = hashlib.sha256(os.fsencode(project.root)).hexdigest()[:8]
    return "-".join(["ok", *re.findall("[A-Za-z0-9]+", project.root.name)[:3], digest])


def _get_unit_path(name: str) -> Path:
    return _get_config_home() / "systemd/user" / f"{name}.service"


def _get_desktop_entry_path(name: str) -> Path:
    return _get_config_home() / "autostart" / f"{name}.desktop"


def _get_config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _run(*command: str, advice: str = _MANUAL_ADVICE) -> None:
    try:
        subprocess.run(
            command,
            check=True,
            capture_output=True,
            errors="replace",
            timeout=60,
            stdin=subprocess.DEVNULL,
        )
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or str(error)).strip()
        raise Refusal(
            Code.BAD_CONFIG,
            f"`{' '.join(command[:3])}` failed: {said}\n{advice}",
        ) from None
