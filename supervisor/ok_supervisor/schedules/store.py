"""A project's schedules on disk, and how far each has got. Commands use this with no supervisor."""

import contextlib
import json
import secrets
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import filelock
import tzlocal
from pydantic import AwareDatetime, BaseModel, ValidationError, model_validator

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import save_users_file, saving
from ok_protocol.masking import mask_params
from ok_protocol.text import problems
from ok_supervisor.project import Project
from ok_supervisor.schedules.timetable import Schedule, daily

_MOST = 200
_LISTED_FIELDS = {"handled", "outcome", "run_id", "error"}


class Progress(BaseModel):
    handled: AwareDatetime  # the last time that it was due
    outcome: str  # "waiting", "running", "missed", or the state of its last try
    run_id: str | None = None
    error: str | None = None
    attempt: int = 1
    failed_run_id: str | None = None  # of the attempt before this one
    is_delay_reported: bool = False


class _Schedules(BaseModel, extra="forbid"):
    format: Literal[1] = 1
    schedules: list[Schedule] = []

    @model_validator(mode="after")
    def _require_unique_ids(self) -> Self:
        for schedule_id, count in Counter(schedule.id for schedule in self.schedules).items():
            if count > 1:
                raise ValueError(
                    f"{count} schedules have the id {schedule_id!r}. Give each its own"
                )
        return self


class _Progresses(BaseModel):
    format: Literal[1] = 1
    progress: dict[str, Progress] = {}


def local_now() -> datetime:
    try:
        return datetime.now(tzlocal.reload_localzone())  # a laptop may have travelled
    except LookupError, ValueError:  # the zone has no IANA name, as with TZ=CST-8
        return datetime.now().astimezone()


class ScheduleStore:
    """Progress is kept beside the schedules, so that deleting `logs/` makes nothing run twice."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.path = project.schedules
        self._progress = self.path.with_name(".schedules-progress.json")

    def schedules(self) -> list[Schedule]:
        return _read(self.path, _Schedules).schedules

    def progress(self) -> dict[str, Progress]:
        return _read(self._progress, _Progresses).progress

    def save(self, now: datetime, when: str, id: str | None = None, **fields: Any) -> Schedule:
        """Add a schedule, or with an `id` change that one. `when` is HH:MM or a cron expression."""
        with self._editing() as schedules:
            old = self._find(schedules, id) if id else None
            given = {**fields, "cron": daily(when), "id": id or secrets.token_hex(3), "since": now}
            try:
                new = Schedule.model_validate((old.model_dump() if old else {}) | given)
            except ValidationError as error:
                raise Refusal(Code.BAD_ARGUMENT, f"Fix the schedule: {problems(error)}") from None
            for other in schedules:
                same = (other.task, other.cron, other.params) == (new.task, new.cron, new.params)
                if same and other is not old:
                    raise Refusal(
                        Code.BAD_ARGUMENT,
                        f"Schedule {other.id} does that already. Remove it first.",
                    )
            if old:
                schedules[schedules.index(old)] = new
            elif len(schedules) < _MOST:
                schedules.append(new)
            else:
                raise Refusal(
                    Code.BAD_ARGUMENT, f"There are {_MOST} schedules already. Remove some."
                )
        return new

    def remove(self, name: str) -> Schedule:
        with self._editing() as schedules:
            schedules.remove(gone := self._find(schedules, name))
        return gone

    def write_progress(self, progress: Mapping[str, Progress]) -> None:
        self._write(self._progress, _Progresses(progress=dict(progress)))

    def describe(
        self, now: datetime, public_options: Mapping[str, Collection[str]]
    ) -> list[dict[str, Any]]:
        """`public_options` has, by task id, the params whose values may be shown."""
        progress, described = self.progress(), []
        for each in self.schedules():
            last = progress.get(each.id)
            coming = each.next_time(last.handled if last else None, now)
            described.append(
                each.model_dump(mode="json", include={"id", "task", "cron", "retries", "timeout"})
                | {
                    "params": mask_params(each.params, public_options.get(each.task, ())),
                    "when": each.in_words,
                    "next": coming and coming.isoformat(),
                    "last": last and last.model_dump(mode="json", include=_LISTED_FIELDS),
                }
            )
        return described

    def _find(self, schedules: list[Schedule], name: str) -> Schedule:
        found = [s for s in schedules if name in (s.id, s.task, s.task.rpartition(".")[2])]
        if len(found) != 1:
            raise Refusal(
                Code.BAD_ARGUMENT,
                f"{len(found) or 'No'} schedules are called {name!r}. Give an id from `ok scheduler list`.",
            )
        return found[0]

    @contextlib.contextmanager
    def _editing(self) -> Iterator[list[Schedule]]:
        self._project.prepare()
        with filelock.FileLock(self._project.runtime / "schedules.lock"):
            content = _read(self.path, _Schedules)
            yield content.schedules
            has_params = any(schedule.params for schedule in content.schedules)
            is_private = has_params or not self.path.exists()  # a param may be a password
            self._write(self.path, content, private=is_private)

    def _write(self, path: Path, content: BaseModel, *, private: bool = True) -> None:
        with saving(path):
            data = content.model_dump_json(indent=2).encode()
            save_users_file(path, data, within=self._project.root, private=private)


def _read[File: (_Schedules, _Progresses)](path: Path, model: type[File]) -> File:
    try:
        return model.model_validate(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return model()
    except OSError as error:
        raise Refusal(Code.STORAGE, f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        cause = (
            problems(error)
            if isinstance(error, ValidationError)
            else f"it is not UTF-8 JSON ({getattr(error, 'reason', error)})"
        )
        raise Refusal(Code.BAD_FILE, f"No schedule runs until you fix {path}: {cause}") from None
