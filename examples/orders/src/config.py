import os
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "shop.html"
OPTIONS = """--force-renderer-accessibility --user-data-dir=logs/profile --no-first-run --disable-gpu
--disable-background-networking --disable-component-update --enable-logging=stderr"""
AS_ROOT = ["--no-sandbox"] if os.geteuid() == 0 else []  # Chromium refuses root otherwise

config = {
    "windows": {
        "exe": "chromium",
        "launch": ["chromium", *OPTIONS.split(), *AS_ROOT, f"--app={PAGE.as_uri()}"],
        "size": [1200, 700],
        "private_display": True,
    },
    "onetime_tasks": [["src.tasks.enter_orders", "EnterOrdersTask"]],
}
