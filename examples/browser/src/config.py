import os

OPTIONS = """--user-data-dir=logs/profile --window-size=1200,900 --no-first-run --disable-gpu
--disable-quic --disable-background-networking --disable-component-update --disable-sync"""
AS_ROOT = ["--no-sandbox"] if os.geteuid() == 0 else []  # Chromium refuses root otherwise

config = {
    "windows": {
        "exe": "chromium",
        "launch": ["chromium", *OPTIONS.split(), *AS_ROOT],
        "private_display": True,
    },
    "onetime_tasks": [["src.tasks.add_site_search", "AddSiteSearchTask"]],
}
