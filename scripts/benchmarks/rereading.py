"""Screens that an earlier process has read, and the worker's memory after many readings."""

import contextlib
import tempfile
from pathlib import Path

import cv2
import psutil

from benchmarks import screens, stage
from benchmarks.report import ms, row, table
from support.desktop import Display
from support.runtime import Project

READ = """
frames = [cv2.imread(str(path)) for path in sorted(Path().glob("{}*.png"))]
began = time.perf_counter()
read = [[(line.name, line.bbox) for line in self.ocr(frame=frame)] for frame in frames]
return time.perf_counter() - began, "openvino" in sys.modules, zlib.crc32(str(read).encode())"""
VARIED = """
frame, random = cv2.imread("desktop0.png"), np.random.default_rng({})
for _ in range(500):
    x, y, width, height = random.integers([0, 0, 40, 20], [1300, 780, 600, 300]).tolist()
    self.ocr(frame=frame, box=Box(x, y, width, height))"""
TOP = "import sys, zlib, cv2, numpy as np\nfrom ok import Box"


def run(corpus):
    with screens.pages() as render:
        groups = {"page": [render(300 + n, 1920, 1080, 60)[0] for n in range(3)]}
    groups["desktop"] = [screens.desktop(1920, 1080)]
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        display = stack.enter_context(contextlib.closing(Display()))
        stack.enter_context(stage.window(display.environment))
        project = stack.enter_context(
            contextlib.closing(Project(Path(folder, "p"), display.environment))
        )
        project.configure(windows={"title": stage.TITLE}, worker={"spare": False})
        server = project.serve()
        table(
            "In a new process, 1080p",
            "First reading",
            "Seen before",
            "Ratio (target 10×)",
            "Networks loaded",
        )
        for name, frames in groups.items():
            for number, frame in enumerate(frames):
                cv2.imwrite(str(project.root / f"{name}{number}.png"), frame)
            first, again = (
                (project.cli("restart"), server.result(READ.format(name), top=TOP))[1]
                for _ in range(2)
            )
            assert first[2] == again[2]
            row(
                f"{len(frames)} × {name}",
                ms(first[0]),
                ms(again[0]),
                f"{first[0] / again[0]:.0f}×",
                again[1],
            )
        table("Readings of varied regions", "The worker's memory (target: flat, under 450 MB)")
        project.cli("restart")
        for number in range(1, 7):
            record = server.run(VARIED.format(number), top=TOP)
            while record["state"] in ("queued", "running"):
                record = server.finish(record)
            assert record["state"] == "succeeded"
            row(500 * number, f"{psutil.Process(server.worker_pid).memory_info().rss >> 20} MB")
