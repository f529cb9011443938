"""One open run: its record, its log, and the only code that changes its state."""

import contextlib
import time
from pathlib import Path

import anyio
from pydantic_core import to_json

from ok_protocol.masking import mask_document
from ok_protocol.messages import Outcome
from ok_protocol.runs import FailedAttempt, Repeats, RunRecord, explain, now
from ok_protocol.states import MOVES, Phase, State
from ok_protocol.trace import is_loss
from ok_supervisor.runs.log import RunLog
from ok_supervisor.runs.store import Store

_MAX_NOTES = 20
_MAX_RESULT_BYTES = 20_000
_MAX_FAILED_ATTEMPTS = 20  # the record must fit in one reply; run.log has them all


class Run:
    """Owns one run's record, and allows only the valid changes of its state."""

    def __init__(self, store: Store, record: RunRecord) -> None:
        self.record = record
        self.log = RunLog(Path(record.log_path))
        self.done = anyio.Event()
        self.stopped = anyio.Event()
        self.stopped_at = 0.0
        self.stop_reason = ""
        self._store = store
        self._result_bytes = 0

    def advance(self, phase: Phase | None, *, save: bool = True) -> None:
        """Note that the worker has taken the run up, and how far it has got."""
        before = self.record.state, self.record.phase
        if self.record.state is State.QUEUED:
            self._move(State.RUNNING)
        self.record.phase = phase or self.record.phase
        if save and before != (self.record.state, self.record.phase):
            self._store.save(self.record)

    def request_stop(self, reason: str) -> None:
        if State.STOPPING in MOVES[self.record.state]:
            self._move(State.STOPPING)
            self.stopped_at, self.stop_reason = time.monotonic(), reason
            self.log.note(reason)
            self._store.save(self.record)
            self.stopped.set()

    def tally(self, outcome: Outcome, seconds: float) -> None:
        """Count one finished attempt."""
        record = self.record
        # The trace's losses grow with each attempt, so its latest word on them replaces the last.
        losses = [note for note in outcome.notes if is_loss(note)]
        earlier = [note for note in record.notes if not (losses and is_loss(note))]
        record.notes = list(dict.fromkeys(losses + earlier + outcome.notes))[:_MAX_NOTES]
        repeats = record.repeat
        if repeats and outcome.state is not State.CANCELLED:
            repeats.seconds.append(round(seconds, 3))
            if outcome.state is State.SUCCEEDED:
                repeats.passed += 1
            elif len(repeats.failed) < _MAX_FAILED_ATTEMPTS:
                repeats.failed.append(
                    FailedAttempt(
                        attempt=len(repeats.seconds), error=outcome.error, failure=outcome.failure
                    )
                )
            self._keep_result(repeats, outcome)
            repeats.pass_rate = round(repeats.passed / len(repeats.seconds), 4)
            self._store.save(record)

    def _keep_result(self, repeats: Repeats, outcome: Outcome) -> None:
        number = len(repeats.seconds)
        line = {"attempt": number} | outcome.model_dump(include={"state", "result", "error"})
        path = Path(self.record.artifact_directory, "results.jsonl")
        with contextlib.suppress(OSError), path.open("ab") as file:
            file.write(to_json(mask_document(line)) + b"\n")
            repeats.results_path = str(path)
        self._result_bytes += len(to_json(outcome.result))
        if self._result_bytes <= _MAX_RESULT_BYTES:
            repeats.results.append(outcome.result)

    def finish(self, outcome: Outcome) -> None:
        record = self.record
        if outcome.state is State.SUCCEEDED:
            self.advance(None, save=False)
        self._move(outcome.state)
        # An ended run's phase says where it went wrong, so a success has none.
        record.phase = None if outcome.state is State.SUCCEEDED else outcome.phase or record.phase
        record.error, record.failure, record.result = outcome.error, outcome.failure, outcome.result
        record.params = record.params if outcome.params is None else outcome.params
        record.stale_sources = outcome.stale_sources
        record.source_sha256 = outcome.source_sha256 or record.source_sha256
        record.file_path = outcome.file_path or record.file_path
        record.finished_at = now()
        detail = f": {explain(record.error, record.failure)}" if record.error else ""
        self.log.note(f"{record.state}{detail}")
        self.log.close()
        if self.log.trouble:
            record.notes.append(self.log.trouble)
        self._store.save(record)
        self.done.set()

    def _move(self, state: State) -> None:
        if state not in MOVES[self.record.state]:
            raise RuntimeError(f"A run cannot go from {self.record.state} to {state}")
        self.record.state = state
