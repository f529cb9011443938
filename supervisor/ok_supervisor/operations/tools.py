"""The MCP tools. A method's docstring and annotations are what the agent reads about it."""

import contextlib
import os
import sys
from typing import Annotated, Any

import anyio
from pydantic import Field, JsonValue, StringConstraints

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import Attempt, Reload
from ok_protocol.queries import AddTemplate, GenerateTemplates, ListWindows, Look
from ok_protocol.run_request import RunRequest
from ok_protocol.runs import Repeats, RunRecord
from ok_protocol.settings import MAIN
from ok_protocol.steps import ActStep
from ok_supervisor import pictures
from ok_supervisor.background import time_left
from ok_supervisor.core.core import Core
from ok_supervisor.operations import requests, skills
from ok_supervisor.operations.calls import MAX_WAIT, Parsed, Region, WaitSeconds
from ok_supervisor.operations.observe import observe, template_source

Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Params = Annotated[
    Parsed[dict[str, JsonValue] | None],
    Field(description="Values for this run only, for options in the task's default_config."),
]
Inline = Annotated[bool, Field(description="Also return the picture itself.")]
TargetName = Annotated[str, Field(description="One of the config's targets.")]
Timeout = Annotated[float | None, Field(gt=0, description="Seconds that one attempt may take.")]
Repeat = Annotated[int, Field(ge=1, le=1000, description="Attempts to make, each after a reset.")]

_FOR_AGENTS = {
    "task_id",
    "name",
    "description",
    "file_path",
    "kind",
    "plugin",
    "enabled",
    "options",
    "error",
    "failure",
}
_SUMMARY = {"run_id", "operation", "state", "phase", "task_id", "file_path", "error", "created_at"}


class Tools:
    """The operations that agents have. Each public method is one MCP tool."""

    def __init__(self, core: Core) -> None:
        self._core = core

    async def list_skills(self) -> list[dict[str, str]]:
        """List the guides that ship with this runtime. Start with `develop`."""
        return skills.list_skills()

    async def get_skill(self, skill_id: str) -> dict[str, str]:
        """Read one guide as Markdown. Its relative links start from `path`."""
        return skills.get_skill(skill_id)

    async def list_tasks(self) -> list[dict[str, Any]]:
        """List the tasks registered in the config and by plugins, with their ids and files."""
        tasks = await requests.registered_tasks(self._core)
        return [task.model_dump(include=_FOR_AGENTS) for task in tasks]

    async def run_task(
        self,
        file_path: Annotated[str | None, Field(description="A .py file with class Task.")] = None,
        task_id: Annotated[str | None, Field(description="An id from list_tasks.")] = None,
        params: Params = None,
        repeat: Repeat = 1,
        stop_on_failure: Annotated[
            bool, Field(description="With repeat: make no attempt after one that fails.")
        ] = False,
        fresh: Annotated[
            bool, Field(description="Close and relaunch the applications before each attempt.")
        ] = False,
        timeout: Timeout = None,
        wait: WaitSeconds = 0,
    ) -> RunRecord:
        """Run a task file, or a registered task, as it now is on disk: reset_to_start, then
        verify_start_state, then run. Pass wait=50 to get the finished record in this one call.
        A failed record has the task's line, what was expected and seen, and a picture's path."""
        core = self._core
        if file_path is not None and task_id is None:
            request = requests.file_attempt(core.project.root, file_path)
        elif task_id is not None and file_path is None:
            request = await requests.task_attempt(core, task_id, by_name=False)
        else:
            raise Refusal(Code.BAD_ARGUMENT, "Give either file_path or task_id.")
        requests.give_params(core, request, params)
        assert isinstance(request.job, Attempt)
        request.timeout, request.job.restart = timeout, fresh
        if repeat > 1:
            request.repeat = Repeats(requested=repeat, stop_on_failure=stop_on_failure)
        return await core.submit(request, wait)

    async def reload_tasks(
        self,
        task_ids: Annotated[
            Parsed[list[str] | None], Field(description="Ids from list_tasks. Omit for all.")
        ] = None,
        wait: WaitSeconds = 0,
    ) -> RunRecord:
        """Replace registered tasks with their current source, all or nothing. Runs no task."""
        if set(task_ids or []) - {task.task_id for task in self._core.state.tasks}:
            tasks = await requests.registered_tasks(self._core)
            if unknown := set(task_ids or []) - {task.task_id for task in tasks}:
                raise requests.unknown_task(min(unknown), tasks)
        return await self._core.submit(RunRequest(Reload(task_ids=task_ids)), wait)

    async def get_run_status(self, run_id: str, wait: WaitSeconds = 0) -> RunRecord:
        """A run's record. succeeded, failed and cancelled are final. Pass wait; do not poll."""
        return await self._core.wait_for_run(run_id, wait)

    async def stop_task(self, run_id: str, wait: WaitSeconds = 0) -> RunRecord:
        """Cancel a run. A task that does not stop within the grace period is killed."""
        self._core.stop_run(run_id, "Stopped on request.")
        return await self._core.wait_for_run(run_id, wait)

    async def exit_process(self, reason: Reason) -> dict[str, Any]:
        """Replace the worker process that runs tasks, cancelling any run. This connection and the
        target application stay. Seldom needed: edited code and config are picked up unasked."""
        return self._core.exit_worker(reason)

    async def screenshot(
        self,
        region: Region | None = None,
        text: Annotated[bool, Field(description="Also read the text, with its boxes.")] = False,
        elements: Annotated[
            bool, Field(description="Also list the controls, with their roles, names and states.")
        ] = False,
        inline: Inline = False,
        target: TargetName = MAIN,
    ) -> Any:
        """Save a picture of the target, with its dialogs and menus, and return its path. During
        a run it is the task's latest frame, and `cached` is true."""
        asked = Look(region=region, text=text, elements=elements, target=target)
        return await observe(self._core, asked, inline=inline)

    async def act(
        self,
        steps: Annotated[Parsed[list[ActStep]], Field(min_length=1, max_length=40)],
        inline: Inline = False,
        target: TargetName = MAIN,
    ) -> dict[str, Any]:
        """Do a few steps now, such as [{"do": ["choose_menu", "File", "New"]}, {"do":
        ["fill_field", "Name", "Zoe"]}, {"click": {"role": "button", "text": "Save"}}, {"key":
        "enter"}, {"expect": {"text": "Saved"}}]. Returns what each found, the settled screen's
        text and elements, and `code`: the same steps, to paste into run()."""
        core = self._core
        lines = [step.code() for step in steps]
        record = await core.submit(RunRequest(Attempt(act=lines, target=target)), MAX_WAIT - 5)
        done: list[Any] = record.result if isinstance(record.result, list) else []
        answer = record.model_dump(
            include={"run_id", "state", "error", "failure"}, exclude_none=True
        )
        answer |= {"notes": record.notes} if record.notes else {}
        answer["code"] = "\n".join(lines[: len(done)])
        answer["found"] = [{"step": n, **box} for n, found in enumerate(done, 1) for box in found]
        if record.state.terminal:
            # After a refusal, the record already says why there is no target.
            with contextlib.suppress(Refusal), anyio.move_on_after(time_left()) as reading:
                answer |= await observe(
                    core, Look(text=True, elements=True, target=target), inline=inline
                )
            if reading.cancelled_caught:
                answer["note"] = "There was no time left to read the screen. Call screenshot."
        return answer

    async def add_template(
        self,
        name: Annotated[str, Field(description="Such as save_button. It replaces any namesake.")],
        bbox: Region,
        image: Annotated[
            str | None, Field(description="A full screenshot. Default: the latest.")
        ] = None,
        anywhere: Annotated[
            bool, Field(description="It moves, so search the whole frame.")
        ] = False,
        variant: Annotated[
            bool, Field(description="Keep the namesake; this is another look of it.")
        ] = False,
        target: Annotated[
            str | None, Field(description="Take a new screenshot, of this target.")
        ] = None,
    ) -> dict[str, Any]:
        """Make a named feature from a box in the latest screenshot (from screenshot or act), for
        expect_feature and find_one. Stores, annotates and exports it, and shows the crop and its
        lookalikes. Use it for icons and states, such as a ticked box; text needs none."""
        path = await template_source(self._core, image, target)
        question = AddTemplate(
            feature=name, bbox=bbox, image=str(path), anywhere=anywhere, variant=variant
        )
        answer: dict[str, Any] = await self._core.query_when_free(question)
        return answer | {
            "image": await anyio.to_thread.run_sync(pictures.inline_file, answer["crop"])
        }

    async def generate_templates(self) -> Any:
        """Check ok_templates/coco_annotations.json and export its features to assets/. Needed only
        after that file was edited by hand or by a labelling tool."""
        return await self._core.query_when_free(GenerateTemplates())

    async def get_runtime_status(self) -> dict[str, Any]:
        """The supervisor, worker, target, open windows and schedules, and active and recent runs."""
        core, windows = self._core, None
        if not core.executing and core.worker.state != "starting":
            with anyio.move_on_after(0.25), contextlib.suppress(Refusal):
                windows = await core.query(ListWindows())
        worker, state, active = core.worker, core.state, core.active_run
        return {
            "supervisor_pid": os.getpid(),
            "worker_pid": worker.pid,
            "worker_state": worker.state,
            "worker_error": worker.error,
            "python": sys.executable,
            "project_directory": str(core.project.root),
            "scheduler": "running" if core.scheduler_on else "paused",
            "paused_because": core.paused_because,
            "task_paused": core.task_paused,
            "failing_triggers": {
                task.task_id: task.failure for task in state.tasks if task.failure
            },
            "schedules": requests.list_schedules(core),
            "target": state.settings.windows.describe() if state.loaded else None,
            "private_display": core.private_display or None,
            "open_windows": windows,
            "active_run": active and active.model_dump(include=_SUMMARY),
            "recent_runs": [record.model_dump(include=_SUMMARY) for record in core.recent_runs(5)],
        }
