"""Looking up elements through the task API, beside xa11y, and the cost of waiting for one."""

import contextlib
import csv
import shutil
import tempfile
from pathlib import Path

from benchmarks.report import ms, row, table
from support import ROOT
from support.runtime import Project

TIMING = """
import statistics, xa11y
def median(work, times):
    def once():
        began = time.perf_counter()
        assert work()
        return time.perf_counter() - began
    return statistics.median(once() for _ in range(times))

self.expect_element("button", NAME, time_out=30), self.wait_still()
app = xa11y.App.by_pid(self.executor.device.attach().pid)
pairs = [
    (lambda: self.find_element("button", NAME), lambda: app.locator(f"button[name='{NAME}']").elements()),
    (lambda: self.find_elements("button"), lambda: app.locator("button").elements()),
]
times = [[median(ours, 21), median(theirs, 5)] for ours, theirs in pairs]
began = time.process_time()
with contextlib.suppress(ExpectationFailed):
    self.expect_element("button", "Absent", time_out=10)
return [times, (time.process_time() - began) / 10]
"""


def page():
    with (ROOT / "examples/handover/stock.csv").open(encoding="utf-8", newline="") as file:
        rows = [
            "<tr><td>" + "<td>".join(cells) + "<td><button>Edit</button>"
            for cells in csv.reader(file)
        ]
    return f"<meta charset=utf-8><button>Export</button><table>{''.join(rows)}</table>"


def run(corpus):
    table("Elements", "xa11y", "Here", "Ratio", "Share of a core while waiting")
    for title, example, name in [
        ("Gnumeric", "handover", "Sum"),
        ("A page of 120 rows", "orders", "Export"),
    ]:
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.closing(Project(Path(folder, "p"))) as project,
        ):
            shutil.copytree(ROOT / "examples" / example, project.root, dirs_exist_ok=True)
            project.write("shop.html", page())
            top = f"import contextlib\nfrom ok import ExpectationFailed\nNAME = {name!r}"
            times, share = project.serve().result(TIMING, top=top)
        for kind, (ours, theirs) in zip(("one button", "all buttons"), times, strict=True):
            row(f"{title}: {kind}", ms(theirs), ms(ours), f"{theirs / ours:.1f}×", f"{share:.1%}")
