"""The record of what a run looked at and did: `trace.jsonl`, and its frames."""

import contextlib
import linecache
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ok_protocol.files import write_atomically
from ok_protocol.masking import count_secrets, mask_document, mask_evidence
from ok_protocol.png import png
from ok_protocol.trace import FORMAT, MAX_FRAME_BYTES, MAX_STEP_BYTES, TRACE, TraceStep, encode_line
from ok_worker.box import Image
from ok_worker.context.redaction import ImageRedactor, ocr_executor, wait_for_future
from ok_worker.context.source_code import calling_line
from ok_worker.context.trace_caps import spare_frames, thinned
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import digest_of

_MAX_WAITING_BYTES = 256 << 20


def _lower_priority() -> None:
    if sys.platform == "linux":  # there, a thread has a priority of its own
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)


_encoder = ThreadPoolExecutor(1, "ok-runtime trace", _lower_priority)


class Trace:
    """Keeps nothing. `on_step` is for tests and replays, which want the steps as they come."""

    def __init__(
        self, on_step: Callable[[TraceStep], None] | None = None, *, takes_typed_text: bool = False
    ) -> None:
        self.on_step, self.takes_typed_text = on_step, takes_typed_text

    def begin(self, attempt: int) -> None:
        pass

    def add(self, step: TraceStep, frame: Frame | None) -> None:
        if self.on_step:
            file, line = calling_line()
            self.on_step({"file": file, "line": line, **step})


class FileTrace(Trace):
    """Steps go straight to the file, so they survive a kill. Frames follow from another thread."""

    def __init__(self, directory: Path, redactor: ImageRedactor) -> None:
        super().__init__()
        self._redactor = redactor
        self.directory = directory
        self.dropped = False  # whether a cap has cost this attempt, or an earlier one, anything
        self._path = directory / TRACE
        self._lock = threading.Lock()
        self._file = self._path.open("ab", buffering=0)
        earlier = directory.glob("frames/*") if self._file.tell() else []
        self._frame_bytes = sum(path.stat().st_size for path in earlier)
        self._attempt = self._count = 0
        self._frame: Frame | None = None
        self._waiting: deque[tuple[str, Image, tuple[int, int]]] = deque()
        self._storing = threading.Lock()

    def begin(self, attempt: int) -> None:
        self._attempt, self._count, self._frame = attempt, 0, None
        self._write({"kind": "attempt", "attempt": attempt, "format": FORMAT, "began": time.time()})

    def add(self, step: TraceStep, frame: Frame | None) -> None:
        if "file" not in step:
            step["file"], step["line"] = place = calling_line()
            step["source"] = mask_evidence(linecache.getline(*place).strip())[:200]
        new = frame and frame is not self._frame
        if frame:
            self._frame, self._count = frame, self._count + bool(new)
            step["frame"] = f"{self._attempt}.{self._count}"
        self._write(step)
        if frame and new:
            self._hand_over(step["frame"], frame)

    def flush(self, on_progress: Callable[[], None] = lambda: None) -> None:
        """Return once every frame so far is on disk. `on_progress` is called meanwhile."""
        if count_secrets(on_screen=True):
            wait_for_future(ocr_executor.submit(lambda: None), on_progress)
        while self._store_next():  # on this thread, since the encoder gets little of a busy core
            on_progress()

    def drop_queued_frames(self) -> None:
        queued_frames, self._waiting = self._waiting, deque()
        if queued_frames:
            self._note_dropped(unsaved=len(queued_frames))

    def close(self) -> None:
        self.flush()
        self._file.close()

    def _hand_over(self, name: str, frame: Frame) -> None:
        self._waiting.append((name, frame.pixels, frame.client))
        if len(self._waiting) * frame.pixels.nbytes > _MAX_WAITING_BYTES:
            with contextlib.suppress(IndexError):
                self._waiting.popleft()
                self._note_dropped(unsaved=1)
        elif count_secrets(on_screen=True):
            ocr_executor.submit(self._store_next)
        else:
            _encoder.submit(self._store_without_ocr)

    def _store_without_ocr(self) -> None:
        if count_secrets(on_screen=True):  # a task has asked for one since the frame was queued
            ocr_executor.submit(self._store_next)
        else:
            self._store_next()

    def _store_next(self) -> bool:
        with self._storing:
            try:
                name, pixels, client = self._waiting.popleft()
            except IndexError:
                return False
            secret_count = count_secrets(on_screen=True)
            pixels = self._redactor.redact_image(pixels, client)
            path = self.directory / "frames" / f"{digest_of(pixels)}.png"
            with contextlib.suppress(OSError):
                if not path.exists():
                    data = png(pixels)
                    self._make_room(len(data))
                    write_atomically(path, data, within=self.directory)
                    self._redactor.track_file(path, secret_count)
                line = {"frame": name, "path": f"frames/{path.name}", "client": client}
                self._write({"kind": "frame", **line})
        return True

    def _make_room(self, size: int) -> None:
        if self._frame_bytes + size > MAX_FRAME_BYTES:
            spare = spare_frames(self.directory, MAX_FRAME_BYTES * 3 // 4 - size)
            for path in spare:
                self._frame_bytes -= path.stat().st_size
                path.unlink()
            self._note_dropped(frames=len(spare))
        self._frame_bytes += size

    def _note_dropped(self, **counts: int) -> None:
        self.dropped = True
        self._write({"kind": "dropped", **counts})

    def _write(self, line: Mapping[str, object]) -> None:
        data = encode_line(mask_document(line))
        with self._lock, contextlib.suppress(OSError):  # a full disk must not fail the task
            if self._file.closed:  # its folder went as it was being thinned out
                return
            if self._file.tell() + len(data) > MAX_STEP_BYTES:
                self._thin_out()
            self._file.write(data)

    def _thin_out(self) -> None:
        self.dropped = True
        self._file.close()
        try:
            kept = thinned(self._path.read_bytes(), MAX_STEP_BYTES // 2)
            write_atomically(self._path, kept, within=self.directory)
        finally:
            self._file = self._path.open("ab", buffering=0)
