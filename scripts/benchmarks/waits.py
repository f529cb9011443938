"""What waiting costs, how soon a change is noticed, and what the trace costs."""

import contextlib
import statistics
import tempfile
from pathlib import Path

from benchmarks import stage
from benchmarks.report import ms, row, table
from support.desktop import Display
from support.pictures import write_coco
from support.runtime import Project

LOOKUPS = {"feature": "wait_feature('ready'", "text": "wait_ocr(match='Ready'"}
COST = """
self.click(900, 200)
self.{absent}, time_out=0.5)
began, used = time.perf_counter(), time.process_time()
self.{absent}, time_out=4)
return (time.process_time() - used) / (time.perf_counter() - began)"""
NOTICE = """
noticed = []
for _ in range(5):
    self.click(5, 5, after_sleep=0.1)
    assert self.{lookup})
    noticed.append(time.time())
return noticed"""
TIMED = "began = time.perf_counter()\n{}\nreturn time.perf_counter() - began"


def measure_waits(server, said):
    """For a feature and for text: the share of a core while waiting, and the delay in noticing."""
    for kind, absent in {
        "feature": "wait_feature('save'",
        "text": "wait_ocr(match='Nowhere'",
    }.items():
        cost = server.result(COST.format(absent=absent))
        said.clear()
        noticed = server.result(NOTICE.format(lookup=LOOKUPS[kind]))
        shown = [at for word, at in said if word == "sign"]
        yield kind, cost, statistics.median(a - b for a, b in zip(noticed, shown, strict=True))


def run(corpus):
    table(
        "Waiting", "For", "Share of a core (target 5% when still)", "Noticed after (feature: 50 ms)"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Display(size="3840x2160")) as display,
    ):
        for size, mode in [
            ((1280, 720), None),
            ((1920, 1080), None),
            ((3840, 2160), None),
            ((1920, 1080), "moving"),
        ]:
            project = Project(Path(folder, f"{size[1]}{mode}"), display.environment)
            project.configure(windows={"title": stage.TITLE})
            with stage.window(display.environment, size, mode) as said, contextlib.closing(project):
                server = project.serve()
                write_coco(
                    project.root / "assets/coco_annotations.json", *stage.annotated_shots(server)
                )
                for kind, cost, delay in measure_waits(server, said):
                    row(
                        f"{size[1]}p, {'animated' if mode else 'still'}",
                        kind,
                        f"{cost:.1%}",
                        ms(delay),
                    )
        trace_cost(folder, display)


def trace_cost(folder, display):
    table("Trace, 1080p", "Off", "On", "Cost (target 5%)")
    loop = TIMED.format("for _ in range(100): self.next_frame(), self.find_one('settings')")
    for mode in (None, "busy", "moving"):
        with stage.window(display.environment, (1920, 1080), mode), contextlib.ExitStack() as stack:
            servers = []
            for trace in (False, True):
                project = stack.enter_context(
                    contextlib.closing(Project(Path(folder, f"{mode}{trace}"), display.environment))
                )
                project.configure(
                    windows={"title": stage.TITLE}, worker={"trace": trace, "spare": False}
                )
                servers.append(project.serve())
                write_coco(
                    project.root / "assets/coco_annotations.json",
                    *stage.annotated_shots(servers[-1]),
                )
                project.write("task.py", stage.OUR_WAY)

            def task(server):
                record = server("run_task", file_path="task.py", repeat=4, wait=50)
                assert record["state"] == "succeeded", record
                return statistics.median(record["repeat"]["seconds"][1:])

            name, work = (
                ("100 captures and lookups", lambda s: s.result(loop))
                if mode == "moving"
                else ("The settings task", task)
            )
            off, on = map(
                statistics.median,
                zip(*([work(server) for server in servers] for _ in range(7)), strict=True),
            )
            row(f"{name}, {mode or 'plain'} window", ms(off), ms(on), f"{on / off - 1:+.1%}")
