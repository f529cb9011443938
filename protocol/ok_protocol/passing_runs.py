"""An index of each task's latest passing runs, so that a failure need not read every record."""

import contextlib
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ok_protocol.files import write_atomically
from ok_protocol.runs import RunRecord
from ok_protocol.states import State

_MAX_RUN_COUNT = 10  # for each task; the latest run may have taken another branch


class PassingRunIndex:
    """The supervisor writes it, and the worker reads it. It is rebuilt if `logs/runtime` is lost."""

    def __init__(self, root: Path) -> None:
        self._directory = root / "logs/runtime/passing-runs"
        self._marker = self._directory / "complete"

    @property
    def is_complete(self) -> bool:
        return self._marker.exists()

    def list_run_ids(self, record: RunRecord) -> list[str]:
        """Return the passing runs of the same task as `record`, the newest first."""
        return _read_run_ids(self._get_path(record))

    def add_record(self, record: RunRecord) -> None:
        self._add_records([record])

    def add_history(self, records: Iterable[RunRecord]) -> None:
        self._add_records(records)
        with contextlib.suppress(OSError):
            write_atomically(self._marker, b"", within=self._directory.parent)

    def _add_records(self, records: Iterable[RunRecord]) -> None:
        run_ids_by_path = defaultdict[Path, set[str]](set)
        for record in records:
            if record.operation == "run_task" and record.state is State.SUCCEEDED:
                run_ids_by_path[self._get_path(record)].add(record.run_id)
        for path, run_ids in run_ids_by_path.items():
            latest = sorted(run_ids.union(_read_run_ids(path)), reverse=True)[:_MAX_RUN_COUNT]
            with contextlib.suppress(OSError):
                write_atomically(path, "\n".join(latest).encode(), within=self._directory.parent)

    def _get_path(self, record: RunRecord) -> Path:
        task = record.task_id or Path(record.file_path or "").name
        return self._directory / hashlib.sha256(task.encode(errors="replace")).hexdigest()[:16]


def _read_run_ids(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8", "replace").split()
    except OSError:
        return []
