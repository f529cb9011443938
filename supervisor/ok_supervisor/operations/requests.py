"""Checking a request to run a task, and turning it into a `RunRequest`."""

import hashlib
import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from ok_protocol.errors import Code, Refusal
from ok_protocol.masking import mask_params
from ok_protocol.messages import Attempt, TaskInfo
from ok_protocol.queries import RetryTasks
from ok_protocol.run_request import RunRequest
from ok_protocol.text import suggest
from ok_supervisor.core.core import Core

_MAX_SOURCE_BYTES = 4 << 20


def file_attempt(root: Path, file_path: str) -> RunRequest:
    """The source is read once, here, so that the hash in the record is of the code that ran."""
    try:
        path = Path(os.path.realpath(root / file_path))
        status = path.stat()
        if path.suffix.lower() != ".py" or not stat.S_ISREG(status.st_mode):
            raise Refusal(Code.BAD_FILE, f"{path} is not a Python file. Give a .py file.")
        if status.st_size > _MAX_SOURCE_BYTES:
            raise Refusal(Code.BAD_FILE, f"{path} is over 4 MB. Move its data to other files.")
        source = path.read_bytes()
    except FileNotFoundError:
        raise Refusal(
            Code.BAD_FILE,
            f"There is no file {path}. Give an absolute path, or one relative to {root}.",
        ) from None
    except (OSError, ValueError) as error:
        raise Refusal(Code.BAD_FILE, f"Cannot read {file_path[:300]!r}: {error}") from None
    job = Attempt(file_path=str(path), source=source)
    return RunRequest(job, file_path=str(path), source_sha256=hashlib.sha256(source).hexdigest())


def give_params(core: Core, request: RunRequest, params: dict[str, JsonValue] | None) -> None:
    """Add params to a request. Its record masks every value that is not known to be public."""
    assert isinstance(request.job, Attempt)
    public_options = map_public_options(core.state.tasks).get(request.task_id or "", [])
    request.job.params = params or {}
    request.recorded_params = mask_params(request.job.params, public_options)


def map_public_options(tasks: Sequence[TaskInfo]) -> dict[str, list[str]]:
    """Return, by task id, the options that are known not to be secret."""
    return {
        task.task_id: [key for key in task.options if key not in task.secret_options]
        for task in tasks
        if not task.error
    }


def _loaded_task(core: Core, request: RunRequest) -> TaskInfo | None:
    """None for a file, or a task that failed to load, since their options are not known."""
    return next((t for t in core.state.tasks if t.task_id == request.task_id and not t.error), None)


async def registered_tasks(core: Core) -> Sequence[TaskInfo]:
    """The tasks as the files now have them, or as last known while the executor is busy."""
    if not core.executing:
        await core.query(RetryTasks())
    elif not core.state.loaded:
        await core.load_project()
    return core.state.tasks


async def task_attempt(core: Core, name: str, *, by_name: bool) -> RunRequest:
    """A registered task by its id or, with `by_name`, also by its class or display name."""

    def matching(tasks: Sequence[TaskInfo]) -> Sequence[TaskInfo]:
        exact = [task for task in tasks if task.task_id == name]
        named = [task for task in tasks if name in (task.name, task.task_id.rpartition(".")[2])]
        return exact or (named if by_name else [])

    found = matching(core.state.tasks) or matching(await registered_tasks(core))
    if len(found) > 1:
        ids = ", ".join(task.task_id for task in found)
        raise Refusal(Code.UNKNOWN_TASK, f"{name!r} could be any of {ids}. Give one of these ids.")
    if not found:
        raise unknown_task(name, core.state.tasks)
    task = found[0]
    return RunRequest(Attempt(task_id=task.task_id), file_path=task.file_path)


async def named_attempt(core: Core, name: str) -> RunRequest:
    """A task as people name it: by its file, class, display name or id."""
    if name.lower().endswith(".py"):
        return file_attempt(core.project.root, name)
    return await task_attempt(core, name, by_name=True)


async def checked_name(core: Core, name: str, params: Mapping[str, object]) -> str:
    """A task's id, or else its file, having checked that it has such options."""
    request = await named_attempt(core, name)
    task = _loaded_task(core, request)
    if task and (unknown := params.keys() - task.options.keys()):
        key = min(unknown)
        raise Refusal(
            Code.BAD_ARGUMENT, f"{task.name} has no option {key!r}. {suggest(key, task.options)}"
        )
    return request.task_id or name


def list_schedules(core: Core) -> list[dict[str, Any]] | str:
    """The schedules, or else a sentence that says what is wrong with their file."""
    if not core.project.schedules.exists():
        return []
    from ok_supervisor.schedules.store import ScheduleStore, local_now  # slow to import

    try:
        return ScheduleStore(core.project).describe(
            local_now(), map_public_options(core.state.tasks)
        )
    except Refusal as refusal:
        return refusal.message


def unknown_task(name: str, tasks: Sequence[TaskInfo]) -> Refusal:
    return Refusal(
        Code.UNKNOWN_TASK,
        f"{name!r} is not the id of a registered task. {suggest(name, (t.task_id for t in tasks))} "
        "Tasks are registered under onetime_tasks or trigger_tasks in the config.",
    )
