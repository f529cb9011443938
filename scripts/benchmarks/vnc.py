"""A VNC target: how soon a change reaches a frame, beside vncdotool, and a task beside X11."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from vncdotool import api

from benchmarks import stage
from benchmarks.report import ms, row, table
from benchmarks.waits import COST
from ok_protocol.held_inputs import HeldInputs
from ok_protocol.settings import Target
from ok_worker.devices.device import DeviceOptions
from ok_worker.devices.registry import open_device
from support.desktop import App
from support.pictures import write_coco
from support.runtime import Project
from support.vnc import VncDisplay


def delay(app, size, frame):
    """From asking the application for a change until a frame, as an array, shows it."""
    times = []
    for shade in range(1, 16):
        time.sleep(0.1)
        began = time.perf_counter()
        app(f"canvas.create_rectangle(0, 0, *{size}, fill='#00{shade:02x}00'), root.update()")
        while frame()[size[1] - 5, size[0] - 5, 1] != shade:
            pass
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def frames(display, folder):
    table("From a change to its frame, 1080p", "vncdotool", "Here", "Ratio (target 2×)")
    with contextlib.closing(App(display, geometry="1920x1080+0+0")) as app:
        for name, size in {"A button": (120, 40), "Nearly all": (1900, 1060)}.items():
            target = Target(vnc={"address": display.address})
            with contextlib.closing(open_device(target, DeviceOptions(HeldInputs(folder)))) as own:
                ours = delay(app, size, lambda: (own.wait_for_change(1, None), own.capture()[0])[1])
            with api.connect(f"127.0.0.1::{display.port}", timeout=10) as peer:
                peer.refreshScreen()
                theirs = delay(
                    app, size, lambda: np.asarray(peer.refreshScreen(incremental=True).screen)
                )
            row(name, ms(theirs), ms(ours), f"{theirs / ours:.1f}×")
    api.shutdown()


def tasks(display, folder):
    table("1080p", "The settings task (target: within 2×)", "Waiting on a still screen (2%)")
    ways = {
        "X11": {"windows": {"title": stage.TITLE}},
        "VNC": {"vnc": {"address": display.address}},
    }
    for name, config in ways.items():
        project = Project(folder / name, display.environment)
        project.configure(**config)
        with stage.window(display.environment, (1920, 1080)), contextlib.closing(project):
            server = project.serve()
            write_coco(
                project.root / "assets/coco_annotations.json", *stage.annotated_shots(server)
            )
            project.write("task.py", stage.OUR_WAY)
            repeat = server("run_task", file_path="task.py", repeat=9, wait=50)["repeat"]
            assert repeat["passed"] == 9, repeat
            cost = server.result(COST.format(absent="wait_ocr(match='Nowhere'"))
            row(name, ms(statistics.median(repeat["seconds"][1:])), f"{cost:.1%} of a core")


def run(corpus):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(VncDisplay("tigervnc", "1920x1080")) as display,
    ):
        frames(display, Path(folder))
        tasks(display, Path(folder))
