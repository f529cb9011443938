"""Calls, commands and pages on Linux, with a short history and a long one."""

import contextlib
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from mcp import Client, StdioServerParameters
from playwright.sync_api import sync_playwright

from benchmarks import stage
from benchmarks.report import median, ms, row, seconds, table
from support.desktop import Display, until
from support.runtime import Connection, Project, task_source


def idle_cost(processes, watch=5):
    """Their proportional set size in MB (as Linux counts it), and their share of a core."""
    used = lambda: sum(sum(process.cpu_times()[:2]) for process in processes)
    before = used()
    time.sleep(watch)
    return sum(process.memory_full_info().pss for process in processes) / 1e6, (
        used() - before
    ) / watch


def first_action(start, said):
    said.clear()
    began = time.time()
    with start() as process:
        process.communicate()
    return said[0][1] - began


def measure(project, display):
    found = {}
    with stage.window(display.environment) as said:
        click = lambda: project.start("run_task", "Click")
        found["`ok run_task`, start to first action (target 1 s)"] = statistics.median(
            first_action(click, said) for _ in range(5)
        )
        starts = []
        for _ in range(3):
            project.close()
            starts.append(seconds(lambda: project.serve()("list_tasks")))
        server = project.servers[-1]
        found["`ok mcp`, start to first answer"] = statistics.median(starts)
        importing = [sys.executable, "-c", "from fastmcp import FastMCP"]
        found["Python importing fastmcp, for comparison"] = median(
            lambda: subprocess.run(importing, check=True), 3
        )
        time.sleep(3)
        memory, share = idle_cost([psutil.Process(server.pid), *server.descendants()])
        arguments = ["-m", "ok", "mcp", "--stdio", "--project", str(project.root)]
        with contextlib.closing(
            Connection(Client(StdioServerParameters(command=sys.executable, args=arguments)))
        ) as bridge:
            for name, call in {"HTTP": server, "stdio": bridge}.items():
                run_id = call("run_task", file_path="trivial.py", wait=50)["run_id"]
                found[f"{name}: a call that does nothing"] = median(
                    lambda: call("get_run_status", run_id=run_id), 200
                )
                found[f"{name}: trivial run, to its end"] = median(
                    lambda: call("run_task", file_path="trivial.py", wait=50), 200
                )
                found[f"{name}: `reload_tasks`"] = median(lambda: call("reload_tasks", wait=50))
                found[f"{name}: `screenshot`, 720p"] = median(lambda: call("screenshot"))
        found["`get_runtime_status`"] = median(lambda: server("get_runtime_status"))
        restart = lambda: (
            server("exit_process", reason="bench"),
            server("run_task", file_path="trivial.py", wait=50),
        )
        found["`exit_process` to the next finished run (0.3 s)"] = median(
            restart, 5, lambda: time.sleep(1.5)
        )
        server("screenshot")
        psutil.Process(server.worker_pid).suspend()
        found["`screenshot` while the worker is frozen (1 s)"] = seconds(
            lambda: server("screenshot")
        )
        project.cli("kill")
        time.sleep(2)
        for command in ("status", "runs"):
            found[f"`ok {command}`" + " (0.5 s)" * (command == "status")] = median(
                lambda: project.cli(command), 5
            )
        found |= console(project, server)
    for size, mode in [((1920, 1080), "busy"), ((3840, 2160), None)]:
        with stage.window(display.environment, size, mode):
            found[f"HTTP: `screenshot`, {mode or 'plain'} {size[1]}p"] = median(
                lambda: server("screenshot"), 7
            )
    project.close()
    return {name: ms(value) for name, value in found.items()} | {
        "Idle, all processes (276 MB, 1%)": f"{memory:.0f} MB, {share:.1%}"
    }


def console(project, server):
    project.configure(windows={"title": stage.TITLE})
    flood = server.run("for n in range(100_000): print(n, 'x' * 100)")["run_id"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(re.search(r"http\S+", project.cli("gui", "--attach", "--no-browser").stdout)[0])

        def show(name, ready):
            load = lambda: (page.goto(f"{base}#{name}"), page.wait_for_function(f"() => {ready}"))
            return median(load, 5, lambda: page.goto("about:blank"))

        base = page.url
        return {
            "Console: load the run history": show("runs", "document.querySelector('td')"),
            "Console: load a run with a 10 MB log": show(
                f"run/{flood}", "document.querySelector('[aria-label=Log]')?.textContent"
            ),
        }


def run(corpus):
    results = []
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Display(size="3840x2160")) as display,
    ):
        for kept in (10, 10_000):
            with contextlib.closing(
                Project(Path(folder, str(kept)), display.environment)
            ) as project:
                project.write("trivial.py", task_source())
                project.write("tasks.py", task_source("self.click(900, 200)", name="Click"))
                project.configure(
                    windows={"title": stage.TITLE}, onetime_tasks=[["tasks", "Click"]]
                )
                project.cli("smoke", "trivial.py", "--timeout", "0.1")
                (real,) = until(lambda: list(project.root.glob("logs/mcp/2*")))
                record = json.loads((real / "status.json").read_bytes())
                for number in range(kept):
                    copy = real.with_name(f"20200101-000000-{number:06}-0000")
                    copy.mkdir()
                    (copy / "status.json").write_text(json.dumps(record | {"run_id": copy.name}))
                results.append(measure(project, display))
    table("Linux", "10 kept runs", "10,000 kept runs")
    for name in results[0]:
        row(name, *(result[name] for result in results))
