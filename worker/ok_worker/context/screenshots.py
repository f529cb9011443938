"""Saving tasks' screenshots on another thread."""

import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from ok_protocol.files import make_folder
from ok_protocol.masking import count_secrets, mask
from ok_protocol.png import png
from ok_worker.box import Box, Image
from ok_worker.context.redaction import ImageRedactor, wait_for_future
from ok_worker.vision.drawing import outlined
from ok_worker.vision.frame import Size

log = logging.getLogger("ok")

Mark = tuple[Box, str, str]  # with its colour and its label
_MAX_PENDING_COUNT = 16


class Screenshots:
    """Owns the directory of screenshots. Neither an image nor its name has a secret in it."""

    def __init__(self, redactor: ImageRedactor, directory: Path, root: Path | None = None) -> None:
        self._redactor, self._directory, self._root = redactor, directory, root
        self._saver = ThreadPoolExecutor(1, "ok-runtime screenshots")
        self._pending: list[tuple[Path, Future[None]]] = []

    def save_image(self, name: str, image: Image, client: Size, marks: Sequence[Mark]) -> Path:
        """Return the path that the image will have."""
        *directories, stem = (
            re.sub(r'[<>:"|?*\x00-\x1f]', "_", part).strip(". ")[:60] or "_"
            for part in re.split(r"[\\/]", mask(name).removesuffix(".png"))
        )
        file_name = f"{datetime.now():%Y%m%d-%H%M%S-%f}_{stem}.png"
        path = self._directory.joinpath(*directories, file_name)
        if len(self._pending) >= _MAX_PENDING_COUNT:
            self.finish()
        marks = [(box.copy(), colour, mask(label)) for box, colour, label in marks]
        future = self._saver.submit(self._write_image, path, image.copy(), client, marks)
        self._pending.append((path, future))
        return path

    def finish(self, on_progress: Callable[[], None] = lambda: None) -> None:
        """Wait until every image so far is on disk."""
        pending, self._pending = self._pending, []
        for path, future in pending:
            wait_for_future(future, on_progress)
            on_progress()
            if error := future.exception():
                log.error("Could not save %s: %s", path, error)

    def _write_image(self, path: Path, image: Image, client: Size, marks: Sequence[Mark]) -> None:
        secret_count = count_secrets(on_screen=True)
        data = png(outlined(self._redactor.redact_image(image, client), marks))
        make_folder(path.parent, self._root)
        path.write_bytes(data)
        self._redactor.track_file(path, secret_count)
