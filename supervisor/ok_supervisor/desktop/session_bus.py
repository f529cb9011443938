"""A private display's own session bus, through which its applications find an accessibility bus."""

import shutil
import subprocess
from html import escape
from pathlib import Path

import anyio

from ok_supervisor.system.children import Child

_ACCESSIBILITY = Path("/usr/share/dbus-1/services/org.a11y.Bus.service")
# It can start that one service, and so no portal, keyring or other part of the user's desktop.
_CONFIG = """<busconfig>
  <type>session</type>
  <listen>unix:path={folder}/bus</listen>
  <auth>EXTERNAL</auth>
  <servicedir>{folder}/services</servicedir>
  <policy context="default">
    <allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/>
  </policy>
</busconfig>
"""

# Without a bus, a single-instance application must still not reach a copy on the user's desktop.
NO_BUS = {"DBUS_SESSION_BUS_ADDRESS": "disabled:", "NO_AT_BRIDGE": "1"}
_START_ACCESSIBILITY_BUS = [
    "--print-reply",
    "--dest=org.a11y.Bus",
    "/org/a11y/bus",
    "org.a11y.Bus.GetAddress",
]
_TREES_ON = {
    "NO_AT_BRIDGE": "0",
    "GNOME_ACCESSIBILITY": "1",
    "ACCESSIBILITY_ENABLED": "1",
    "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
}


async def start_bus(folder: Path, display: dict[str, str]) -> tuple[Child | None, dict[str, str]]:
    """The bus's process, if it is installed, and the variables for the display's applications."""
    if not ((daemon := shutil.which("dbus-daemon")) and _ACCESSIBILITY.exists()):
        return None, NO_BUS
    (folder / "services").mkdir()
    shutil.copy(_ACCESSIBILITY, folder / "services")
    (folder / "bus.conf").write_text(_CONFIG.format(folder=escape(str(folder))), encoding="utf-8")
    own = {"XDG_RUNTIME_DIR": str(folder), "GSETTINGS_BACKEND": "memory", "PATH": "/usr/bin:/bin"}
    bus = Child(
        [daemon, "--nofork", "--print-address", f"--config-file={folder}/bus.conf"],
        env=display | own,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    assert bus.process.stdout
    address = b""
    with bus.process.stdout as announcement, anyio.move_on_after(5, shield=True):
        await anyio.wait_readable(announcement)
        address = announcement.readline().strip()
    if address and (client := shutil.which("dbus-send")):
        # Qt publishes its tree only once the accessibility bus runs, and does not start it.
        command = [client, f"--bus={address.decode()}", *_START_ACCESSIBILITY_BUS]
        with anyio.move_on_after(5, shield=True):
            await anyio.run_process(command, check=False)
    return bus, _TREES_ON | {"DBUS_SESSION_BUS_ADDRESS": address.decode()} if address else NO_BUS
