"""The one way from a captured image to one that may be saved or returned."""

import contextlib
import functools
import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

import cv2
import numpy as np

from ok_protocol.files import write_atomically
from ok_protocol.masking import count_secrets
from ok_protocol.png import png
from ok_protocol.settings import Settings
from ok_worker.box import Box, Image
from ok_worker.vision.frame import Size
from ok_worker.vision.images import bgr, grey, read_image
from ok_worker.vision.ocr.reader import Reader
from ok_worker.vision.ocr.secret_regions import BLANK_LEVEL, blank_regions, locate_secrets

_MIN_EDGE_CORRELATION = 0.6  # low enough to allow for a caret, or a selection's colours
_MAX_REGION_COUNT = 32
_MAX_TRACKED_FILE_COUNT = 30
_PROGRESS_INTERVAL_S = 0.1

# At normal priority: its jobs hold the lock of the OCR networks, which the task may be waiting for.
ocr_executor = ThreadPoolExecutor(1, "ok-runtime redaction")


class ImageRedactor:
    """Blanks secrets, and what the config hides. It owns the regions where it has seen a secret."""

    def __init__(self, settings: Settings, reader: Reader) -> None:
        self._settings, self._reader = settings, reader
        self._known_regions: deque[tuple[Box, Image]] = deque(maxlen=_MAX_REGION_COUNT)
        self._tracked_files: deque[tuple[Path, int]] = deque(maxlen=_MAX_TRACKED_FILE_COUNT)

    def redact_image(self, pixels: Image, client: Size | None = None) -> Image:
        """Return `pixels` itself if it has nothing to hide, and else a copy. Any thread may call it."""
        return apply_config_redaction(self._settings, self._blank_secrets(pixels), client)

    def redact_preview(self, pixels: Image, client: Size) -> Image:
        """`redact_image` with no OCR, for a frame that is only watched live and is never saved."""
        blanked = blank_regions(pixels, self._match_known_regions(pixels))
        return apply_config_redaction(self._settings, blanked, client)

    def remember_regions(self, pixels: Image, boxes: list[Box]) -> bool:
        """Blank `boxes` in any image that looks the same there. Return whether any is new."""
        known = self._match_known_regions(pixels) if boxes else []
        new = [box for box in boxes if not any(region.contains(box) for region in known)]
        self._known_regions.extend((box, box.crop_frame(pixels).copy()) for box in new)
        return bool(new)

    def track_file(self, path: Path, scanned_secret_count: int) -> None:
        """Have `rescan_files` blank a saved image again, should a task ask for another secret."""
        self._tracked_files.append((path, scanned_secret_count))

    def rescan_files(self, on_progress: Callable[[], None]) -> None:
        """Blank the tracked files that were saved before the last secret was known, and forget all."""
        files, secret_count = list(self._tracked_files), count_secrets(on_screen=True)
        self._tracked_files.clear()
        for path, scanned_secret_count in reversed(files):
            if scanned_secret_count < secret_count:
                wait_for_future(ocr_executor.submit(self._rescan_file, path), on_progress)
                on_progress()

    def _rescan_file(self, path: Path) -> None:
        with contextlib.suppress(OSError, ValueError):  # a trace's cap may have deleted it
            if (blanked := self._blank_secrets(pixels := read_image(path))) is not pixels:
                write_atomically(path, png(blanked))

    def _blank_secrets(self, pixels: Image) -> Image:
        if not count_secrets(on_screen=True):
            return pixels
        try:
            boxes = locate_secrets(self._reader.read(pixels, "redaction"))
        except ValueError as error:
            _log_failure(f"OCR cannot search them for secrets: {error}")
            return np.full_like(pixels, BLANK_LEVEL)
        boxes_seen_before = self._match_known_regions(pixels)
        self.remember_regions(pixels, boxes)
        return blank_regions(pixels, boxes + boxes_seen_before)

    def _match_known_regions(self, pixels: Image) -> list[Box]:
        return [
            box
            for box, sample in list(self._known_regions)
            if (crop := box.crop_frame(pixels)).shape == sample.shape
            and np.ptp(grey(crop)) > 0
            and _correlate_edges(grey(crop), grey(sample)) >= _MIN_EDGE_CORRELATION
        ]


def wait_for_future(future: Future[None], on_progress: Callable[[], None]) -> None:
    while wait([future], _PROGRESS_INTERVAL_S).not_done:
        on_progress()


def apply_config_redaction(settings: Settings, pixels: Image, client: Size | None = None) -> Image:
    """The same array if the config hides nothing, and else a copy."""
    if not (settings.blur_area or settings.screenshot_processor):
        return pixels
    pixels = pixels.copy()
    own = Box(0, 0, *client).crop_frame(pixels) if client else pixels  # not a dialog beside it
    try:
        if settings.blur_area and (areas := settings.blur_area(own.shape[1], own.shape[0])):
            for area in [areas] if isinstance(areas, Box) else areas:
                area.crop_frame(own)[:] = BLANK_LEVEL
        if process := settings.screenshot_processor:
            edited = process(given := own.copy())
            edited = bgr(given if edited is None else edited)
            if edited.shape != own.shape:
                raise ValueError("it must keep the picture's size")
            own[:] = edited
    except Exception as error:  # noqa: BLE001 (project code; the picture must not get out as it is)
        _log_failure(f"the config's blur_area or screenshot_processor raised {error!r}")
        return np.full_like(pixels, BLANK_LEVEL)
    return pixels


@functools.lru_cache(16)
def _log_failure(cause: str) -> None:
    logging.getLogger("ok").error("Images are saved blank, because %s", cause)


def _correlate_edges(first: Image, second: Image) -> float:
    """Edges stay where they are when text and background swap colours."""
    edges = (np.abs(cv2.Sobel(image, cv2.CV_32F, 1, 0)) for image in (first, second))
    return float(cv2.matchTemplate(next(edges), next(edges), cv2.TM_CCOEFF_NORMED)[0, 0])
