"""The benchmark window, and the project files that both products run against it."""

import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path

from support.runtime import task_source

TITLE = "benchmark target"
FEATURES = {"settings": [496, 16, 128, 48], "ready": [696, 296, 128, 48]}
OPEN_FEATURES = {
    "panel": [176, 112, 130, 28],
    "ticked": [176, 170, 30, 30],
    "save": [360, 256, 128, 48],
}

# The way that ok-script's documentation teaches. It runs unchanged on both products.
THEIR_WAY = task_source(
    """
    self.wait_click_feature("settings")
    self.wait_click_ocr(match="Show details", raise_if_not_found=True)
    self.wait_feature("ticked", raise_if_not_found=True)
    self.wait_click_feature("save")
    self.wait_ocr(match=re.compile("Details: ?on"), raise_if_not_found=True)
    """,
    reset_to_start="""
    if self.ocr(match=re.compile("Details: ?on")):
        self.wait_click_feature("settings")
        self.wait_click_ocr(match="Show details", raise_if_not_found=True)
        self.wait_click_feature("save")
    """,
    verify_start_state='assert self.wait_ocr(match=re.compile("Details: ?off"))',
    top="import re",
)
OUR_WAY = task_source(
    """
    self.click(self.expect_feature("settings"))
    self.click(self.expect_text("Show details"))
    self.expect_feature("ticked")
    self.click(self.expect_feature("save"))
    self.expect_text("Details: on")
    """,
    reset_to_start="""
    if self.find_text("Details: on"):
        self.click(self.expect_feature("settings"))
        self.click(self.expect_text("Show details"))
        self.click(self.expect_feature("save"))
    """,
    verify_start_state='self.expect_text("Details: off")',
)


@contextlib.contextmanager
def window(environment=None, size=(1280, 720), mode=None):
    """Yields the list of what it prints, each as a word and a time."""
    command = [
        sys.executable,
        Path(__file__).with_name("target.py"),
        TITLE,
        *map(str, size),
        *filter(None, [mode]),
    ]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | (environment or {}), **options) as process:
        said = []
        process.stdout.readline()
        listen = lambda: [
            said.append((word, float(at))) for word, at in map(str.split, process.stdout)
        ]
        listener = threading.Thread(target=listen)
        listener.start()
        try:
            yield said
        finally:
            process.kill()
            listener.join()


def annotated_shots(server):
    """Screenshots with their features, for `write_coco`. It leaves the window as it found it."""
    import cv2

    def after(*points):
        answer = server(
            "act", steps=[{"click": {"at": point}} for point in points] + [{"sleep": 0.4}]
        )
        assert answer["state"] == "succeeded", answer
        return cv2.imread(answer["path"])

    shots = [(after([5, 5]), FEATURES), (after([560, 40], [190, 185]), OPEN_FEATURES)]
    after([190, 185], [420, 280])
    return shots
