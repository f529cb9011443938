"""A recording: one attempt of a run, as `ok replay` reads it and as `--save` keeps it.

It is a run's folder with less in it: `status.json`, `trace.jsonl` and the frames of that attempt.
Its paths start from the project's folder, and it has no params, as it is meant to be committed.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ok_protocol.errors import Code, Refusal
from ok_protocol.runs import RunRecord
from ok_protocol.trace import FORMAT, TRACE, Traced, TraceStep, encode_line, read_trace

_KEPT = {"format", "run_id", "operation", "state", "created_at", "task_id", "file_path"}


@dataclass(frozen=True)
class Recording:
    folder: Path
    record: RunRecord
    traced: Traced
    attempt: int
    steps: list[TraceStep]  # the first is the task's start


def read_recording(folder: Path, root: Path, attempt: int) -> Recording:
    """Open a run's folder, or a saved copy, as one of the project at `root`."""
    traced = read_trace(folder)
    chosen = next((each for each in traced.attempts if each.number == attempt), None)
    if chosen and not chosen.complete:
        raise Refusal(
            Code.BAD_FILE,
            f"Attempt {attempt} cannot be replayed. {' '.join(traced.losses)} Record a shorter run.",
        )
    kinds = [step["kind"] for step in chosen.steps] if chosen else []
    if not chosen or "start" not in kinds:
        raise Refusal(
            Code.BAD_FILE,
            f"{folder} has no trace of attempt {attempt}. Replay a run that reached its task, "
            "with worker.trace on.",
        )
    record = RunRecord.model_validate_json((folder / "status.json").read_bytes())
    if record.operation != "run_task":
        raise Refusal(Code.BAD_ARGUMENT, f"That run is of {record.operation}, not of a task.")
    steps = sorted(chosen.steps, key=lambda step: step["kind"] != "start")
    return Recording(folder, record.found_in(folder, root), traced, attempt, steps)


def save_recording(recording: Recording, root: Path, copy: Path) -> None:
    roots = [root, *filter(None, [_root_when_recorded(recording)])]

    def portable(path: str) -> str:
        inside = (Path(path).relative_to(each) for each in roots if Path(path).is_relative_to(each))
        return next((each.as_posix() for each in inside), path)

    steps = [step for step in recording.steps if step["kind"] != "log"]
    named = dict.fromkeys(step["frame"] for step in steps if "frame" in step)
    frames = [recording.traced.frames[name] for name in named if name in recording.traced.frames]
    (copy / "frames").mkdir(parents=True)
    for frame in frames:
        shutil.copyfile(recording.folder / frame["path"], copy / frame["path"])
    lines = [{"kind": "attempt", "attempt": recording.attempt, "format": FORMAT}, *frames]
    lines += [{**step, "file": portable(step["file"])} for step in steps]
    (copy / TRACE).write_bytes(b"".join(map(encode_line, lines)))
    paths = {"artifact_directory": ".", "log_path": "", "status_path": "status.json"}
    file = recording.record.file_path
    record = recording.record.model_copy(update={**paths, "file_path": file and portable(file)})
    content = record.model_dump_json(include={*_KEPT, *paths}, indent=2)
    (copy / "status.json").write_bytes(content.encode() + b"\n")


def _root_when_recorded(recording: Recording) -> Path | None:
    stored = RunRecord.model_validate_json((recording.folder / "status.json").read_bytes())
    return Path(stored.project_directory) if stored.project_directory else None
