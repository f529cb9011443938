"""Telling an animation that goes on from a change that a wait should look at now."""

from collections import deque

import numpy as np

from ok_worker.box import Image
from ok_worker.vision.images import changed_rows

_TRIES = 4  # that found nothing, before rows which changed for each count as animated
_SHARE = 0.04  # of the time, for looking at them
_LONGEST = 0.5
_NEAR = 8  # rows


class Animation:
    """The rows that keep changing during one wait."""

    def __init__(self) -> None:
        self._changes: deque[Image] = deque(maxlen=_TRIES)
        self._due = 0.0

    def note_try(self, began: float, took: float) -> None:
        self._due = began + min(took / _SHARE, _LONGEST)

    def can_wait(self, tried: Image, now: Image, at: float) -> bool:
        """Whether all that has changed since the last try is animated, and was looked at lately."""
        if tried.shape != now.shape:
            self._changes.clear()
            return False
        rows = changed_rows(tried, now)
        if at < self._due and len(self._changes) == _TRIES:
            restless = np.sum(self._changes, axis=0) > _TRIES // 2
            if not (
                rows & (np.convolve(restless, np.ones(2 * _NEAR + 1), "same")[: len(rows)] == 0)
            ).any():
                return True
        self._changes.append(rows)
        return False
