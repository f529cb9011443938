"""A project's folder, and where the supervisor keeps things in it."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import identity_of, make_folder, make_private
from ok_protocol.settings import MAIN
from ok_supervisor.system import native


@dataclass(frozen=True)
class Project:
    """Paths, and the lock. It also knows its folder from another that has taken the same name."""

    root: Path
    config: str | None = None  # `module:attribute`, or None for the default places
    identity: list[int] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", identity_of(self.root))

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def runtime(self) -> Path:
        """What one supervisor leaves for operators and for the next supervisor."""
        return self.logs / "runtime"

    @property
    def supervisor_record(self) -> Path:
        return self.runtime / "supervisor.json"

    def get_target_log(self, name: str) -> Path:
        return self.logs / ("target.log" if name == MAIN else f"target-{quote(name, safe='')}.log")

    def get_launch_record(self, name: str) -> Path:
        """The id, start time and command of the target's last launch on the user's desktop."""
        return self.runtime / f"launched-{quote(name, safe='')}.json"

    def get_exit_status_file(self, name: str) -> Path:
        return self.get_launch_record(name).with_suffix(".exit")

    @property
    def schedules(self) -> Path:
        return self.root / "configs/schedules.json"

    @property
    def outbox(self) -> Path:
        """Undelivered notifications. It is outside `logs/`, which users delete."""
        return self.root / "configs/.outbox"

    @property
    def in_place(self) -> bool:
        with contextlib.suppress(OSError):
            return identity_of(self.root) == self.identity
        return False

    def require_in_place(self) -> None:
        if not self.in_place:
            raise Refusal(
                Code.NO_CONFIG,
                f"The project's folder, {self.root}, was moved or deleted. Move it back, or run "
                "`ok stop` where it is now and start again there.",
            )

    def locked(self, patience: float = 0) -> contextlib.AbstractContextManager[None]:
        """What a supervisor holds for as long as it runs. Raises TimeoutError if another does."""
        return native.project_lock(self.root, self.runtime, patience)

    def is_locked(self) -> bool:
        try:
            with self.locked():
                return False
        except TimeoutError:
            return True

    def prepare(self) -> None:
        self.require_in_place()
        make_folder(self.runtime, self.root)
        make_private(self.logs)
        keep_out_of_git(self.logs, ["*"])

    @property
    def artifacts(self) -> Path:
        """Where the last supervisor kept its runs, for commands that read them without one."""
        note = self.runtime / "artifact-directory"
        return self.root / (os.fsdecode(note.read_bytes()) if note.exists() else "logs/mcp")

    def remember_artifacts(self, folder: Path) -> None:
        (self.runtime / "artifact-directory").write_bytes(os.fsencode(self.portable(folder)))

    def portable(self, path: Path) -> Path:
        """A path that still holds in a moved or copied project."""
        return path.relative_to(self.root) if path.is_relative_to(self.root) else path


def keep_out_of_git(folder: Path, patterns: list[str]) -> None:
    """Add the patterns that `folder/.gitignore` lacks."""
    path = folder / ".gitignore"
    present = path.read_bytes().splitlines() if path.exists() else []
    if missing := [line.encode() for line in patterns if line.encode() not in present]:
        with path.open("ab") as file:
            file.write(b"\n" * bool(present) + b"\n".join(missing) + b"\n")
