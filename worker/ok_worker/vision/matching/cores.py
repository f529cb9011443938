"""Spreading OpenCV calls over the cores. Each call releases the GIL, but uses only one core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2

CORES = min(cv2.getNumberOfCPUs(), 4)
_helpers = ThreadPoolExecutor(CORES, "ok-runtime search")


def on_all_cores[T, R](
    work: Callable[[T], R], items: Sequence[T], *, alone: bool = False
) -> list[R]:
    """Call `work` on each item, and return the results in order. The calling thread helps."""
    results: dict[int, R] = {}
    waiting = iter(list(enumerate(items)))

    def take_turns() -> None:
        for index, item in waiting:
            results[index] = work(item)

    helpers = [
        _helpers.submit(take_turns) for _ in range(0 if alone else min(CORES, len(items)) - 1)
    ]
    take_turns()
    for helper in helpers:
        if not helper.cancel():  # on a busy machine it may never have started
            helper.result()
    return [results[index] for index in range(len(items))]
