"""A supervisor's working copy of the schedules and their progress."""

from typing import Any

from ok_supervisor.schedules.store import Progress, ScheduleStore
from ok_supervisor.schedules.timetable import Schedule


class ScheduleState:
    """Owns the progress, of which the supervisor is the only writer. Changes are saved in batches."""

    def __init__(self, store: ScheduleStore) -> None:
        self.progress: dict[str, Progress] = {}
        self._store = store
        self._is_loaded = self._is_modified = False
        self._schedules: dict[str, Schedule] = {}
        self._schedules_content: bytes | None = None

    def load_schedules(self) -> dict[str, Schedule]:
        """Return the schedules as they are on disk, by id. An unchanged file is not parsed again."""
        try:
            content = self._store.path.read_bytes()
        except OSError:
            content = None
        if content is None or content != self._schedules_content:
            self._schedules = {schedule.id: schedule for schedule in self._store.schedules()}
            self._schedules_content = content
        return self._schedules

    def load_progress(self) -> dict[str, Progress]:
        if not self._is_loaded:
            self.progress, self._is_loaded = self._store.progress(), True
        return self.progress

    def set_progress(self, schedule_id: str, progress: Progress) -> None:
        self.progress[schedule_id], self._is_modified = progress, True

    def update_progress(self, schedule_id: str, **fields: Any) -> None:
        self.set_progress(schedule_id, self.progress[schedule_id].model_copy(update=fields))

    def forget_progress(self, schedule_id: str) -> None:
        del self.progress[schedule_id]
        self._is_modified = True

    def save_progress(self) -> None:
        if self._is_modified:
            self._store.write_progress(self.progress)
            self._is_modified = False
