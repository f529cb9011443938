"""Printing a log as it grows."""

import codecs
import re
from pathlib import Path
from typing import TextIO

_DEBUG_LINE = re.compile(r"^[\d-]+ [\d:,]+ DEBUG .*\n", re.MULTILINE)


class Tail:
    """Each call prints what has been added since the last."""

    def __init__(self, path: str, to: TextIO, *, debug: bool = True) -> None:
        self._debug = debug
        self._path, self._to, self._offset = Path(path), to, 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def __call__(self) -> None:
        if self._path.exists():
            with self._path.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
            self._offset += len(data)
            text = self._decoder.decode(data)
            print(
                text if self._debug else _DEBUG_LINE.sub("", text),
                end="",
                file=self._to,
                flush=True,
            )
