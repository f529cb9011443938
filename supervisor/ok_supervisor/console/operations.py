"""The state that every page of the console shows, and its switches."""

import contextlib
import html
import os
import re
import zlib
from collections import defaultdict
from typing import Any

import anyio
from pydantic import JsonValue

from ok_protocol import queries
from ok_protocol.errors import Refusal
from ok_protocol.runs import RunRecord
from ok_protocol.states import State
from ok_supervisor.console.access import Access
from ok_supervisor.core.core import Core
from ok_supervisor.operations import preferences
from ok_supervisor.operations.mcp_control import McpControl

_EARLIER_RUNS, _RUNS_OF_A_TASK = 200, 20
_LAST_RUN = {"run_id", "state", "error", "finished_at", "operation", "task_id", "file_path"}


class Console:
    """The operations of the console's page. It keeps only what it has read from earlier runs."""

    def __init__(self, core: Core, mcp: McpControl, access: Access) -> None:
        self._core, self._mcp, self._access = core, mcp, access
        self._finished: dict[str, list[RunRecord]] = {}  # by task id, the newest first
        self._read_after: list[str] | None = None
        self._switching: dict[str, bool] = {}  # triggers' switches that wait for the run to end

    async def console_link(self) -> str:
        return self._access.link()

    async def overview(self) -> dict[str, Any]:
        """All that the page keeps on show. It asks nothing of the worker, as it is polled."""
        core = self._core
        if (latest := [run.run_id for run in core.last_finished.values()]) != self._read_after:
            finished = defaultdict(list)
            for run in await anyio.to_thread.run_sync(core.recent_runs, _EARLIER_RUNS):
                if run.task_id and run.state.terminal:
                    finished[run.task_id].append(run)
            self._finished, self._read_after = finished, latest
        last_runs = {task: runs[0] for task, runs in self._finished.items()} | {
            **core.last_finished
        }
        state, active = core.state, core.active_run
        return {
            "title": state.settings.gui_title or core.project.root.name,
            "folder": str(core.project.root),
            "target": state.settings.windows.describe(),
            "supervisor_pid": os.getpid(),
            "worker": core.worker,
            "scheduler": core.scheduler_on,
            "mcp": {
                "url": self._mcp.url,
                "error": self._mcp.error,
                "record": self._mcp.record_path,
            },
            "paused_because": core.paused_because,
            "tasks": [
                task.model_copy(update={"enabled": self._switching.get(task.task_id, task.enabled)})
                for task in state.tasks
            ],
            "groups": state.groups,
            "paused": core.task_paused,
            "language": {
                "locale": state.locale,
                "offered": state.languages,
                "chosen": state.language,
            },
            "about": state.settings.model_dump(include={"version", "links"})
            | {"about": html.unescape(re.sub(r"<[^>]*>", "", state.settings.about or ""))},
            "pages": {name: zlib.crc32(page.encode()) for name, page in state.pages.items()},
            "open_runs": core.open_runs,
            "owner": active and active.run_id,
            "last_runs": {
                task: record.model_dump(include=_LAST_RUN) for task, record in last_runs.items()
            },
            "history": {task: _history(runs) for task, runs in self._finished.items()},
            "notifications": state.notifications,
        }

    async def set_options(self, task_id: str, values: dict[str, JsonValue]) -> None:
        await self._core.query_when_free(queries.SetOptions(task_id=task_id, values=values))

    async def switch_trigger(self, task_id: str, on: bool) -> None:
        """During a run, it is saved when that ends, and before any trigger fires."""
        core, question = self._core, queries.SetOptions(task_id=task_id, values={"_enabled": on})

        async def after_the_run() -> None:
            with contextlib.suppress(Refusal):  # then the switch goes back
                await core.query_before_triggers(question)
            self._switching.pop(task_id, None)

        if core.active_run:
            self._switching[task_id] = on
            core.tasks.start_soon(after_the_run)
        else:
            await core.query_before_triggers(question)

    async def set_language(self, language: str) -> None:
        await self._core.query_when_free(queries.SetLanguage(language=language))

    async def set_mcp(self, on: bool | None) -> None:
        """None turns it off for now, and forgets the choice."""
        if not on:
            self._mcp.turn_off()
        else:
            await self._mcp.turn_on()
        try:
            preferences.choose(self._core, preferences.MCP, on)
        except Refusal:
            self._mcp.turn_off()
            raise


def _history(runs: list[RunRecord]) -> list[dict[str, Any]]:
    return [
        {"state": run.state, "seconds": (run.finished_at - run.created_at).total_seconds()}
        for run in runs
        if run.finished_at and run.state is not State.CANCELLED
    ][:_RUNS_OF_A_TASK]
