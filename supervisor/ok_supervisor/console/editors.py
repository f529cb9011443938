"""The console's operations on templates and schedules."""

from typing import Any

from ok_protocol import queries
from ok_supervisor.core.core import Core
from ok_supervisor.operations import requests
from ok_supervisor.operations.calls import Region
from ok_supervisor.operations.tools import Timeout


class TemplateEditor:
    """An edit names the `version` of the list that it was chosen from, and is refused if stale."""

    def __init__(self, core: Core) -> None:
        self._ask = core.query_when_free

    async def list_templates(self) -> Any:
        return await self._ask(queries.ListTemplates())

    async def correct_template(
        self, version: str, number: int, bbox: Region, anywhere: bool
    ) -> None:
        await self._ask(
            queries.CorrectTemplate(version=version, number=number, bbox=bbox, anywhere=anywhere)
        )

    async def rename_template(self, version: str, name: str, to: str) -> None:
        await self._ask(queries.RenameTemplate(version=version, feature=name, to=to))

    async def delete_template(self, version: str, number: int) -> None:
        await self._ask(queries.DeleteTemplate(version=version, number=number))

    async def undo_templates(self, version: str) -> None:
        await self._ask(queries.UndoTemplates(version=version))


class ScheduleEditor:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def list_schedules(self) -> list[dict[str, Any]] | str:
        return requests.list_schedules(self._core)

    async def save_schedule(
        self, task: str, when: str, retries: int = 0, timeout: Timeout = None, id: str | None = None
    ) -> None:
        """With an `id`, it changes that schedule, whose params stay."""
        from ok_supervisor.schedules.store import ScheduleStore, local_now  # slow to import

        task = await requests.checked_name(self._core, task, {})
        store = ScheduleStore(self._core.project)
        store.save(local_now(), when, id, task=task, retries=retries, timeout=timeout)

    async def remove_schedule(self, id: str) -> None:
        from ok_supervisor.schedules.store import ScheduleStore

        ScheduleStore(self._core.project).remove(id)
