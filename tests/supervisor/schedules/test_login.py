"""Starting at log-in. There is no systemd here, so scripts take the calls to its commands."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ok_supervisor.project import Project
from ok_supervisor.schedules import login
from support.desktop import WINDOWS, until

linux_only = pytest.mark.skipif(WINDOWS, reason="Linux")


def install_stand_ins(project, tmp_path, failing="none"):
    """The call that has the argument `failing` fails."""
    script = f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\ncase " $* " in *" {failing} "*) exit 3; esac\n'
    for name in ("systemctl", "loginctl"):
        project.write(f"bin/{name}", script).chmod(0o755)
    project.environment |= {"PATH": str(project.root / "bin"), "XDG_CONFIG_HOME": str(tmp_path)}


@linux_only
def test_on_a_server_install_writes_a_lingering_unit_and_uninstall_removes_it(project, tmp_path):
    install_stand_ins(project, tmp_path)
    assert "at each boot" in project.cli("scheduler", "install").stdout
    (unit,) = (tmp_path / "systemd/user").iterdir()
    assert f'"gui" "--no-browser" "--project" "{project.root}"' in unit.read_text("utf-8")
    assert project.cli("scheduler", "uninstall").returncode == 0 and not unit.exists()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert calls[-2:] == [f"--user {verb} --now {unit.name}" for verb in ("enable", "disable")]
    if not Path("/var/lib/systemd/linger").exists():
        install_stand_ins(project, tmp_path, failing="enable-linger")
        assert "sudo loginctl" in project.cli("scheduler", "install").stderr and not unit.exists()
    (project.root / "bin/systemctl").unlink()
    assert "at log-in instead" in project.cli("scheduler", "install").stderr and not unit.exists()


@linux_only
def test_a_desktop_gets_a_unit_only_if_it_activates_the_graphical_target(
    project, tmp_path, display
):
    project.configure()
    project.environment |= display.environment
    install_stand_ins(project, tmp_path)
    assert project.cli("scheduler", "install").returncode == 0
    (unit,) = (tmp_path / "systemd/user").iterdir()
    assert "PartOf=graphical-session.target" in unit.read_text("utf-8")
    install_stand_ins(project, tmp_path, failing="is-active")
    assert project.cli("scheduler", "install").returncode == 0
    try:
        until(lambda: '"scheduler": "running"' in project.cli("status", "--json").stdout)
    finally:
        project.cli("stop")
    (entry,) = (tmp_path / "autostart").iterdir()
    assert f'"--project" "{project.root}"' in entry.read_text("utf-8") and not unit.exists()
    assert project.cli("scheduler", "uninstall").returncode == 0 and not entry.exists()


def test_names_stay_text_in_a_unit_a_desktop_entry_and_a_task(tmp_path, monkeypatch):
    (directory := tmp_path / "50% $HOME & co").mkdir()
    project = Project(directory)
    assert '50%% $$HOME & co"' in login.systemd_unit(project)
    assert r'50%% \\$HOME & co"' in login.build_desktop_entry(project)
    task = ElementTree.fromstring(login.windows_task(project).encode("utf-16"))
    assert task.findtext(".//{*}Arguments").endswith(f'"{directory}"')
    assert Path(task.findtext(".//{*}Command")).exists()
    monkeypatch.setattr(sys, "executable", "/home/O'Brien/a$b/python")
    assert (
        """ExecStart="/usr/bin/nice" "-n" "0" "/home/O'Brien/a$$b/python" """
        in login.systemd_unit(project)
    )
