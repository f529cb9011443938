"""Shared memory in which the worker posts its vital signs and its latest frame.

A message can be lost in a crash, or stuck behind a held GIL. A write here cannot.
"""

import ctypes
import mmap
import os
import secrets
import sys
import time
from collections.abc import MutableSequence
from dataclasses import dataclass
from typing import Self

from ok_protocol.memfd import provide_memfd
from ok_protocol.states import Phase

MAX_FRAME_PIXELS = 7680 * 4320
_SLOT_BYTES = MAX_FRAME_PIXELS * 3
_HEADER_BYTES = 4096
_SIZE = _HEADER_BYTES + 2 * _SLOT_BYTES  # pages cost nothing until they are written
_PHASES = (None, *Phase)


# The last target: a hash of the config that named it, its window's id, and its process's.
Known = MutableSequence[int]


class _FrameSlot(ctypes.Structure):
    _fields_ = (
        ("width", ctypes.c_uint32),
        ("height", ctypes.c_uint32),
        ("client_width", ctypes.c_uint32),
        ("client_height", ctypes.c_uint32),
        ("captured_at", ctypes.c_double),
        ("scanned_secret_count", ctypes.c_uint32),
    )


class Vitals(ctypes.Structure):
    _fields_ = (
        ("beats", ctypes.c_uint64),  # counts the framework's checks; a still count is a stall
        ("job", ctypes.c_uint64),  # the last job that the executor took up
        ("phase", ctypes.c_uint32),
        ("in_trigger", ctypes.c_bool),
        ("retry_blocker", ctypes.c_uint8),  # a `RetryBlocker`; the supervisor resets it
        ("last_input_time", ctypes.c_double),  # by time.time()
        ("frames", ctypes.c_uint64),  # its parity names the slot with the latest frame
        ("target", ctypes.c_int64 * 3),  # a `Known`, so that the next worker keeps the target
        ("slots", _FrameSlot * 2),
    )


@dataclass(frozen=True)
class Snapshot:
    """A frame as rows of BGR bytes. It is larger than `client` while a popup reaches outside."""

    pixels: bytes
    width: int
    height: int
    client: tuple[int, int]
    captured_at: float
    scanned_secret_count: int  # how many secrets OCR has searched it for


class SharedState:
    """The memory that a worker writes and its supervisor reads, even after the worker has died."""

    def __init__(self, name: str) -> None:
        """Open it. `name` is a mapping's tag on Windows, else an inherited descriptor."""
        self.name = name
        if sys.platform == "win32":
            self._memory = mmap.mmap(-1, _SIZE, tagname=name)
        else:
            self._memory = mmap.mmap(int(name), _SIZE)
            os.set_inheritable(int(name), False)
        self.vitals = Vitals.from_buffer(self._memory)

    @classmethod
    def create(cls) -> Self:
        if sys.platform == "win32":
            name = f"ok-runtime-{secrets.token_hex(16)}"
        else:
            provide_memfd()
            descriptor = os.memfd_create("ok-runtime")
            os.ftruncate(descriptor, _SIZE)
            name = str(descriptor)
        return cls(name)

    @property
    def phase(self) -> Phase | None:
        index: int = self.vitals.phase
        return _PHASES[index]

    @phase.setter
    def phase(self, phase: Phase | None) -> None:
        self.vitals.phase = _PHASES.index(phase)
        self.vitals.beats += 1

    def post_frame(
        self,
        pixels: memoryview,
        size: tuple[int, int],
        client: tuple[int, int],
        scanned_secret_count: int,
    ) -> None:
        """Fill the idle slot and then switch, so that a kill midway leaves the last frame whole."""
        index = (self.vitals.frames + 1) % 2
        start = _HEADER_BYTES + index * _SLOT_BYTES
        self._memory[start : start + pixels.nbytes] = pixels
        self.vitals.slots[index] = _FrameSlot(*size, *client, time.time(), scanned_secret_count)
        self.vitals.frames += 1

    def confirm_frame(self) -> None:
        """Note that the target still looks like the latest frame."""
        self.vitals.slots[self.vitals.frames % 2].captured_at = time.time()

    def snapshot(self) -> Snapshot | None:
        while count := self.vitals.frames:
            slot = _FrameSlot.from_buffer_copy(self.vitals.slots[count % 2])
            start = _HEADER_BYTES + count % 2 * _SLOT_BYTES
            pixels = self._memory[start : start + slot.width * slot.height * 3]
            if self.vitals.frames == count:  # otherwise the worker may have written over our slot
                client = (slot.client_width, slot.client_height)
                return Snapshot(
                    pixels,
                    slot.width,
                    slot.height,
                    client,
                    slot.captured_at,
                    slot.scanned_secret_count,
                )
        return None
