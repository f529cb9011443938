"""`ok replay`."""

import json as json_module
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ok_protocol.errors import Code, Refusal
from ok_protocol.recordings import read_recording, save_recording
from ok_protocol.trace import TRACE
from ok_supervisor.cli.common import FAILED, Config, Folder, Json, print_json, project_in
from ok_supervisor.cli.operate import find_run
from ok_supervisor.workers.process import build_worker_environment, worker_command

_TEST = """from pathlib import Path

from ok.test import assert_replays


def test_{name}_replays():
    assert_replays("tests/recordings/{name}", attempt={attempt}, root=Path(__file__).parents[1]{config})
"""


def replay(
    run: str | None = None,
    /,
    *,
    attempt: int = 1,
    save: str | None = None,
    config: Config = None,
    json: Json = False,
    project: Folder = None,
) -> int:
    """Run the current task code against a run's frames, and report the first input that differs.

    Needs no application, display or supervisor.

    Args:
        run: A run id, or a recording's folder. Default: the latest run.
        attempt: Which attempt of a repeated run, from 1.
        save: If it matches, keep the run in tests/recordings/SAVE, with a test that replays it.
    """
    chosen = project_in(project)
    root = chosen.root
    is_folder = run and (root / run / TRACE).exists()
    folder = root / run if run and is_folder else chosen.artifacts / find_run(chosen, run).run_id
    result = _replay(root, folder, attempt, config)
    if save and result["same"]:
        result["test"] = str(_save(root, folder, save, attempt, config))
    if json:
        print_json(result)
    else:
        print(result["message"] + (f"\nSaved as {result['test']}" if "test" in result else ""))
    return 0 if result["same"] else FAILED


def _replay(root: Path, folder: Path, attempt: int, config: str | None) -> dict[str, Any]:
    arguments = {"recording": str(folder), "attempt": attempt, "config": config}
    command = [*worker_command("ok_worker.testing.replay"), json_module.dumps(arguments)]
    done = subprocess.run(
        command,
        cwd=root,
        env=build_worker_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        check=False,
    )
    if done.returncode:
        raise Refusal(Code.WORKER_LOST, "The project did not load; its error is above.")
    result: dict[str, Any] = json_module.loads(done.stdout.splitlines()[-1])
    if "code" in result:
        raise Refusal(Code(result["code"]), result["message"])
    return result


def _save(root: Path, folder: Path, name: str, attempt: int, config: str | None) -> Path:
    copy, test = root / "tests" / "recordings" / name, root / "tests" / f"test_{name}_replay.py"
    if not name.isidentifier():
        raise Refusal(Code.BAD_ARGUMENT, "--save takes a name of letters, digits and _.")
    for path in (copy, test):
        if path.exists():
            raise Refusal(Code.BAD_ARGUMENT, f"{path} exists. Delete it, or choose another name.")
    recording = read_recording(folder, root, attempt)
    save_recording(recording, root, copy)
    # The copy has no params, so this shows whether those in its trace are enough.
    if recording.record.params and not (check := _replay(root, copy, attempt, config))["same"]:
        shutil.rmtree(copy)
        raise Refusal(
            Code.BAD_ARGUMENT,
            "Text params may be passwords and are not saved, and this run does not replay without "
            f"them. Record one with the defaults. {check['message']}",
        )
    named = f", config={json_module.dumps(config)}" if config else ""
    test.write_text(_TEST.format(name=name, attempt=attempt, config=named), encoding="utf-8")
    return test
