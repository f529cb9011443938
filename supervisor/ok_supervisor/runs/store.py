"""Run records on disk. Nothing else writes a `status.json`."""

import contextlib
import errno
import itertools
import logging
import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anyio
from pydantic import ValidationError
from pydantic_core import to_json

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import make_folder, make_private, write_atomically
from ok_protocol.masking import mask_document
from ok_protocol.passing_runs import PassingRunIndex
from ok_protocol.run_request import RunRequest
from ok_protocol.runs import RunRecord, now
from ok_protocol.states import State
from ok_supervisor.project import Project, keep_out_of_git

log = logging.getLogger(__name__)

_OUR_NAMES = re.compile(r"\d{8}-\d{6}-\d{6}-[0-9a-f]{4}")


def read_record(folder: Path) -> RunRecord | None:
    """The record in a run's folder as it was written, or None if that is not a run's folder."""
    try:
        record = RunRecord.model_validate_json((folder / "status.json").read_bytes())
    except OSError, ValidationError:
        return None
    return record if record.run_id == folder.name else None


class Store:
    """Owns a project's folder of runs. The run queue writes through it, and commands read."""

    def __init__(self, project: Project) -> None:
        self.directory = project.artifacts
        self._project = project
        self._open = project.runtime / "open-runs"  # a marker for each record not yet closed
        self._unsaved: dict[str, RunRecord] = {}
        self._passing_runs = PassingRunIndex(project.root)

    @property
    def observations(self) -> Path:
        return self.directory / "observations"

    def prepare(self, directory: Path) -> None:
        """Keep runs in this folder from now on."""
        self.directory = directory
        self._project.prepare()
        for folder in (self.observations, self._open):
            make_folder(folder, self._project.root)
        make_private(self.observations)
        self._project.remember_artifacts(self.directory)
        if not self.directory.is_relative_to(self._project.logs):
            ours = ["/connection.json", "/connections/", "/observations/", "/2*-*-*-*/"]
            keep_out_of_git(self.directory, ours)

    def ensure_folders(self) -> None:
        """Make them again if a user has deleted them. A failure shows at the write that follows."""
        if not self.observations.is_dir():
            with contextlib.suppress(OSError, Refusal):
                self.prepare(self.directory)

    def create(self, request: RunRequest) -> RunRecord:
        created = now()
        folder = self.directory / f"{created:%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}"
        record = RunRecord(
            run_id=folder.name,
            created_at=created,
            project_directory=str(self._project.root),
            artifact_directory=str(folder),
            log_path=str(folder / "run.log"),
            status_path=str(folder / "status.json"),
            operation=request.operation,
            task_id=request.task_id,
            params=request.recorded_params,
            repeat=request.repeat,
            schedule=request.schedule,
            file_path=request.file_path,
            source_sha256=request.source_sha256,
        )
        self.flush()
        try:
            try:
                self._open_folder(folder)
            except FileNotFoundError:
                self.prepare(self.directory)  # a user has deleted the folders
                self._open_folder(folder)
            self._write(record)
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise Refusal(
                Code.STORAGE,
                f"Cannot keep a run record in {self.directory}: {error.strerror}. "
                "Free some disk space, or set mcp.artifact_directory.",
            ) from None
        return record

    def save(self, record: RunRecord) -> None:
        """Write a record. One that the disk refuses is answered from memory and tried again."""
        try:
            self._write(record)
            self._unsaved.pop(record.run_id, None)
        except OSError as error:
            log.error("Cannot save %s: %s", record.status_path, error)
            self._unsaved[record.run_id] = record

    def flush(self) -> None:
        for record in list(self._unsaved.values()):
            self.save(record)

    def load(self, run_id: str) -> RunRecord:
        record = self._unsaved.get(run_id)
        if not record and re.fullmatch(r"[\w-]{1,100}", run_id):
            record = self._read(self.directory / run_id)
        if not record:
            raise Refusal(
                Code.UNKNOWN_RUN,
                f"There is no run {run_id[:100]!r}; retention may have removed it. "
                "get_runtime_status and `ok runs` list the recent ones.",
            )
        return record

    def recent(
        self,
        limit: int,
        before: str | None = None,
        since: str = "",
        wanted: Callable[[RunRecord], bool] = lambda record: True,
    ) -> list[RunRecord]:
        """The newest records first. Run ids sort by time, so no more are read than need be."""
        names: list[str] = []
        with contextlib.suppress(FileNotFoundError):
            names = os.listdir(self.directory)  # noqa: PTH208 (ten times faster than iterdir)
        records = (
            self._unsaved.get(name) or self._read(self.directory / name)
            for name in sorted(names, reverse=True)
            if since <= name < (before or "~") and _OUR_NAMES.fullmatch(name)
        )
        return list(itertools.islice(filter(wanted, filter(None, records)), limit))

    async def index_earlier_runs(self) -> None:
        """Index the passing runs, unless that has been done for this project's `logs/`."""
        if not self._passing_runs.is_complete:
            list_records = partial(self.recent, sys.maxsize)
            records = await anyio.to_thread.run_sync(list_records, abandon_on_cancel=True)
            self._passing_runs.add_history(records)

    def close_interrupted(self) -> None:
        """Close the records that a killed supervisor left open."""
        for marker in self._open.iterdir():
            # Where it says, unless that is the folder of a project which this is a copy of.
            noted = Path(os.fsdecode(marker.read_bytes()))
            folder = (
                self.directory / marker.name if noted.is_absolute() else self._project.root / noted
            )
            record = self._read(folder)
            if record and not record.state.terminal and not self._is_anothers(folder):
                record.state, record.forced, record.finished_at = State.FAILED, True, now()
                record.error = (
                    "The supervisor ended during this run. "
                    "run.log has what came before; submit the run again."
                )
                self.save(record)
            else:
                marker.unlink()

    def _read(self, folder: Path) -> RunRecord | None:
        record = read_record(folder)
        return record and record.found_in(folder, self._project.root)

    def _is_anothers(self, folder: Path) -> bool:
        """Whether a run, in a folder that projects share, is one that its project still has open."""
        record = read_record(folder)
        if not (record and record.project_directory) or folder.is_relative_to(self._project.root):
            return False
        owner = Path(record.project_directory)
        return owner != self._project.root and owner.is_dir()

    def _open_folder(self, folder: Path) -> None:
        (self._open / folder.name).write_bytes(os.fsencode(self._project.portable(folder)))
        folder.mkdir()
        if not folder.is_relative_to(self._project.logs):
            make_private(folder)

    def _write(self, record: RunRecord) -> None:
        if not self._project.in_place:
            raise FileNotFoundError(errno.ENOENT, "The project's folder was moved")
        document = mask_document(record.model_dump(mode="json"))
        write_atomically(Path(record.status_path), to_json(document, indent=2))
        if record.state.terminal:
            (self._open / record.run_id).unlink(missing_ok=True)
            self._passing_runs.add_record(record)
