import shutil
import sys

config = {
    "windows": {
        "title": "ok-runtime demo",
        "launch": [sys.executable, "-m", "ok_supervisor.demo.app"],
        "private_display": sys.platform == "linux" and bool(shutil.which("Xvfb")),
    },
    "onetime_tasks": [["src.tasks.enable_option", "EnableOptionTask"]],
    "worker": {"stop_grace": 1},
}
