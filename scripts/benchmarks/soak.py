"""Many runs against a real window, with a schedule and random kills. Usage: soak.py RUNS"""

import contextlib
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter

import psutil

from benchmarks.report import row, table
from support.desktop import Display, until
from support.runtime import Project, Refused, task_source

BODY = "self.send_key_down('shift')\nself.click(50, 50, down_time=0.002)\nself.next_frame()\nprint('x' * 1000)\n"
BODY += "assert self.find_element('button', '7')\n"
CALCULATOR = {"exe": "galculator", "launch": ["galculator"], "private_display": True}
ENDINGS = {"pass": 90, "1 / 0": 9, "os._exit(1)": 0.5, "while True: pass": 0.5}


def start(number):
    with contextlib.suppress(Refused):  # as busy, during the schedule's run
        return server("run_task", file_path=f"t{number}.py", timeout=0.5)


runs, chance = int(sys.argv[1]), random.Random(1)
with (
    tempfile.TemporaryDirectory() as folder,
    contextlib.closing(Project(f"{folder}/soak")) as project,
):
    project.configure(windows=CALCULATOR, worker={"stop_grace": 0.1})
    project.write("due.py", task_source("self.click(self.expect_element('button', '7'))"))
    for number, ending in enumerate(ENDINGS):
        project.write(f"t{number}.py", task_source(BODY + ending))
    server, told, samples, kills = project.serve(), {}, [], 0
    server("screenshot")  # the supervisor loads OpenCV at its first picture
    display = Display.at(server("get_runtime_status")["private_display"])
    os.environ["XAUTHORITY"] = display.environment["XAUTHORITY"]
    for command in (["add", "due.py", "--cron", "* * * * *"], ["start"]):
        assert project.cli("scheduler", *command).returncode == 0
    supervisor = psutil.Process(server.pid)
    table("Runs", "Kills", "Supervisor memory", "Handles", "Threads", "Child processes")
    for done in range(1, runs + 1):
        (number,) = chance.choices(range(len(ENDINGS)), ENDINGS.values())
        victim = chance.random() < 0.03 and server.worker_pid
        record = until(lambda: start(number))
        if victim:
            time.sleep(chance.uniform(0, 0.01))
            with contextlib.suppress(psutil.NoSuchProcess):
                psutil.Process(victim).kill()
            kills += 1
        told[record["run_id"]] = server.finish(record)
        until(lambda: not display.held(), 1)  # the schedule's run may be clicking
        if done % (runs // 5) == 0:
            time.sleep(2)
            samples.append((supervisor.memory_info().rss / 1e6, supervisor.num_fds()))
            row(
                done,
                kills,
                f"{samples[-1][0]:.0f} MB",
                samples[-1][1],
                supervisor.num_threads(),
                len(server.descendants()),
            )
    project.cli("scheduler", "pause"), time.sleep(2)
    kept = {
        path.parent.name: json.loads(path.read_bytes())
        for path in project.root.glob("logs/mcp/*/status.json")
    }
    print(
        f"\n{len(kept)} records for {runs} runs: {dict(Counter(record['state'] for record in kept.values()))}"
    )
    fired = [kept.pop(run_id)["state"] for run_id in list(kept) if kept[run_id]["schedule"]]
    print(f"The schedule's runs: {dict(Counter(fired))}")
    assert "succeeded" in fired or runs < 2000, "the schedule never passed"
    assert kept == told and all(record["finished_at"] for record in kept.values()), (
        "a record was lost"
    )
    assert samples[-1][0] < samples[0][0] * 1.1 and samples[-1][1] <= samples[0][1] + 4, (
        "the supervisor grew"
    )
