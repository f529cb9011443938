"""Taking back edits of the annotations."""

import contextlib
import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from ok_protocol.files import save_users_file
from ok_worker.errors import TemplateError

_STEPS = 20


class History:
    """Keeps what some files held before each edit, under the version that the edit made.

    So an edit by any other program ends the chain, and cannot be lost to an undo.
    """

    def __init__(self, folder: Path, *files: Path) -> None:
        self._folder, self._files = folder, files

    @property
    def version(self) -> str:
        return hashlib.sha256(b"\0".join(self._contents().values())).hexdigest()[:16]

    @property
    def can_undo(self) -> bool:
        return self._step.exists()

    def require(self, version: str) -> None:
        if version != self.version:
            raise TemplateError(
                "The features have changed since they were listed, so nothing was done. "
                "Look at the list as it is now, and try again."
            )

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        before = self._contents()
        yield
        if before != self._contents():
            self._folder.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(self._step, "w") as step:
                for name, content in before.items():
                    step.writestr(name, content)
            steps = sorted(self._folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)
            for path in steps[:-_STEPS]:
                path.unlink()

    def undo(self) -> None:
        try:
            with zipfile.ZipFile(path := self._step) as step:
                before = {name: step.read(name) for name in step.namelist()}
        except OSError, zipfile.BadZipFile:
            raise TemplateError("There is nothing to undo.") from None
        for number, file in enumerate(self._files):
            if str(number) in before:
                save_users_file(file, before[str(number)])
            else:
                file.unlink(missing_ok=True)
        path.unlink()

    @property
    def _step(self) -> Path:
        return self._folder / f"{self.version}.zip"

    def _contents(self) -> dict[str, bytes]:
        return {str(n): file.read_bytes() for n, file in enumerate(self._files) if file.exists()}
