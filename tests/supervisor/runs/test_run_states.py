"""Seeded property tests of the run state machine."""

import itertools
import json
import random
import tempfile
import time
from pathlib import Path

import anyio
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ok_protocol.messages import Attempt, Outcome
from ok_protocol.run_request import RunRequest
from ok_protocol.states import Phase, State
from ok_supervisor.project import Project
from ok_supervisor.runs.run import Run
from ok_supervisor.runs.store import Store
from support.runtime import Refused, task_source

ORDER = {"queued": 0, "running": 1, "stopping": 2, "succeeded": 3, "failed": 3, "cancelled": 3}
ENDINGS = [State.SUCCEEDED, State.FAILED, State.CANCELLED]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from([*Phase, "stop", "stop"]), max_size=8), st.sampled_from(ENDINGS))
def test_a_run_only_moves_forward_and_its_file_keeps_up(events, ending):
    async def play(root):
        store = Store(Project(root))
        store.prepare(root / "logs/mcp")
        run = Run(store, store.create(RunRequest(Attempt())))
        ranks = []
        for event in [*events, ending, "stop"]:
            if event == "stop":
                run.request_stop("asked")
            elif event is ending:
                run.finish(Outcome(state=ending))
            else:
                run.advance(event)
            saved = store.load(run.record.run_id)
            assert saved == run.record
            assert (saved.finished_at is not None) == saved.state.terminal == run.done.is_set()
            ranks.append(ORDER[saved.state])
        assert ranks == sorted(ranks) and run.record.state is ending
        with pytest.raises(RuntimeError):
            run.finish(Outcome(state=State.FAILED))

    with tempfile.TemporaryDirectory() as folder:
        anyio.run(play, Path(folder))


@pytest.mark.parametrize("seed", [1, 2])
def test_random_calls_and_kills_lose_no_run_and_never_overlap_two(project, seed):
    bodies = [
        "pass",
        "1 / 0",
        "self.sleep(0.05)",
        "self.sleep(600)",
        "time.sleep(600)",
        "os._exit(1)",
    ]
    for number, body in enumerate(bodies):
        project.write(f"t{number}.py", task_source(body))
    project.configure(worker={"stop_grace": 0.1})
    server, chance, seen = project.serve(), random.Random(seed), {}

    def note(record):
        earlier = seen.get(record["run_id"], record)
        assert ORDER[earlier["state"]] <= ORDER[record["state"]]
        assert ORDER[earlier["state"]] < 3 or earlier == record
        seen[record["run_id"]] = record

    def kill_the_worker():
        if pid := server.worker_pid:
            psutil.Process(pid).kill()

    def any_run():
        return chance.choice(list(seen)[-2:])

    def submit():
        note(
            server(
                "run_task",
                file_path=f"t{chance.randrange(len(bodies))}.py",
                wait=chance.choice([0, 0.2]),
            )
        )

    submit()
    actions = [
        *[submit] * 5,
        *[lambda: note(server("stop_task", run_id=any_run(), wait=chance.choice([0, 50])))] * 4,
        lambda: note(server("reload_tasks")),
        lambda: note(server("get_run_status", run_id=any_run())),
        lambda: server("exit_process", reason="chance"),
        lambda: time.sleep(0.05),
        kill_the_worker,
    ]
    for turn in range(1000):
        if turn >= 80 and len(seen) > 10:
            break
        try:
            chance.choice(actions)()
        except Refused as refusal:
            assert str(refusal).startswith("busy"), refusal
        except psutil.NoSuchProcess:
            pass
    for run_id in list(seen):
        note(server("stop_task", run_id=run_id, wait=50))
    saved = [
        json.loads(path.read_bytes())
        for path in sorted(project.root.glob("logs/mcp/*/status.json"))
    ]
    assert saved == list(seen.values()) and len(saved) > 10
    assert all(
        ORDER[record["state"]] == 3 and "Internal" not in str(record["error"]) for record in saved
    )
    assert all(
        one["finished_at"] <= other["created_at"] for one, other in itertools.pairwise(saved)
    )
    assert server.result("return 1") == 1
