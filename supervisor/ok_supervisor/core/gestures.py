"""A person's gestures, on their way from the console to the run that has control."""

import time

import anyio
from pydantic import JsonValue

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import Gesture, GesturesWanted

_GONE_AFTER = 5  # seconds with no word from the page
_BETWEEN_FRAMES = 0.08
_MOST_WAITING = 2000


class GestureQueue:
    """The Live view puts gestures in, and the worker takes them out. It serves one run at a time."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Begin a run, dropping whatever the last one did not take."""
        self.code, self.trouble = "", ""
        self._waiting: list[Gesture] = []
        self._heard, self._leaving, self._arrived = time.monotonic(), False, anyio.Event()

    def put(self, gestures: list[Gesture], *, leaving: bool) -> None:
        if len(self._waiting) + len(gestures) > _MOST_WAITING:
            raise Refusal(Code.BUSY, "Your earlier input is still being sent. Wait for it.")
        self._waiting += gestures
        self._heard, self._leaving = time.monotonic(), self._leaving or leaving
        if gestures or leaving:
            self._arrived.set()

    async def take(self, asked: GesturesWanted) -> JsonValue:
        """The waiting gestures, if any. None tells the worker that the person has left."""
        self.code, self.trouble = asked.code, asked.trouble or ""
        with anyio.move_on_after(_BETWEEN_FRAMES):
            await self._arrived.wait()
        gestures, self._waiting, self._arrived = self._waiting, [], anyio.Event()
        if not gestures and (self._leaving or time.monotonic() - self._heard > _GONE_AFTER):
            return None
        return [each.model_dump(mode="json") for each in gestures]
