"""The examples, unchanged, on screens that have changed."""

import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.report import row, table

EXAMPLES = Path(__file__).parents[2] / "examples"
GTK, CHROMIUM = ["calculator", "editor", "handover"], ["browser", "orders"]


def scaled(factor):
    """GTK 3 scales only by whole numbers; in between, desktops scale its fonts."""
    gtk = {"GDK_SCALE": "2"} if factor == 2 else {"GDK_DPI_SCALE": str(factor)}
    return gtk, [f"--force-device-scale-factor={factor}"], None


# Each is GTK's variables, Chromium's options, and a size for the window.
CHANGES = {
    **{f"{factor:.0%}": scaled(factor) for factor in (0.8, 1.1, 1.25, 1.5, 2)},
    "Dark theme": ({"GTK_THEME": "Adwaita:dark"}, ["--force-dark-mode", "--enable-features=WebContentsForceDark"], None),
    "Larger fonts": ({"GDK_DPI_SCALE": "1.3"}, ["--blink-settings=minimumFontSize=18"], None),
    "Larger window": ({}, [], [1500, 950]),
    "Smaller window": ({}, [], [900, 640]),
}  # fmt: skip
PATCH = """
_variables, _options, _size = {!r}
for _target in [config, *config.get("targets", {{}}).values()]:
    _own = _target["windows"]
    _own["env"] = _own.get("env", {{}}) | _variables
    _own["launch"] += _options * (_own["launch"][0] == "chromium")
config["windows"]["display_size"] = [2560, 1600]
config["windows"]["size"] = _size or config["windows"].get("size")
"""


def attempt(example, change):
    """Each example ends by checking its own work, so doing a wrong thing cannot pass."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        root = shutil.copytree(
            EXAMPLES / example, Path(folder, example), ignore=shutil.ignore_patterns("logs")
        )
        with (root / "src/config.py").open("a") as config:
            config.write(PATCH.format(change))
        command = [sys.executable, "-m", "ok", "smoke", "--timeout", "90"]
        if not subprocess.run(command, cwd=root, capture_output=True).returncode:
            return "passes"
        records = [json.loads(path.read_bytes()) for path in root.glob("logs/mcp/*/status.json")]
        return f"stops: {records[0]['error'][:60]}" if records else "does not start"


def run(corpus):
    table("Change", *GTK, *CHROMIUM)
    results = []
    with ThreadPoolExecutor(2) as pool:
        for name, change in CHANGES.items():
            results += (cells := list(pool.map(lambda each: attempt(each, change), GTK + CHROMIUM)))
            row(name, *cells)
    print(f"\n{results.count('passes')} of {len(results)} pass unchanged.")
