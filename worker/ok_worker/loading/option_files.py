"""Which file under `configs/` holds a task's options.

A file is named after the task's class, as in ok-script. Two tasks may have one class name, so
`.owners.json` says whose each such file is, and the other's is named by its whole id.
"""

import contextlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path

from ok_protocol.files import save_users_file
from ok_worker.context.options import OptionError, OptionFile


class OptionFiles:
    """Decides which file in `configs/` belongs to which task."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._folder, self._root = folder, root
        self._owners = folder / ".owners.json"

    def of(self, task_id: str, namesakes: Mapping[str, Collection[str] | None]) -> OptionFile:
        """`namesakes` has the options of each task with this class name, in the config's order."""
        short = self._folder / f"{task_id.rpartition('.')[2]}.json"
        long = self._folder / f"{task_id}.json"
        if long.exists() or self._owner_of(short, namesakes) != task_id:
            return OptionFile(long, self._root)
        if len(namesakes) > 1:
            self._claim(short, task_id)
        return OptionFile(short, self._root, lambda: self._claim(short, task_id))

    def _owner_of(self, file: Path, namesakes: Mapping[str, Collection[str] | None]) -> str:
        owner = self._read().get(file.name, "")
        module = self._root.joinpath(*owner.split(".")[:-1])
        moved = not (owner and (module.with_suffix(".py").exists() or module.is_dir()))
        if owner in namesakes or (file.exists() and not moved):
            return owner
        free = [each for each in namesakes if not (self._folder / f"{each}.json").exists()]
        if len(free) > 1 and file.exists():
            saved = OptionFile(file, self._root).read().keys()
            fitting = [each for each in free if saved <= set(namesakes[each] or saved)]
            if len(fitting) != 1:
                raise OptionError(
                    f"{file} could be the options of {' or '.join(free)}. "
                    f"Rename it after its task, such as {free[0]}.json."
                )
            return fitting[0]
        return next(iter(free), "")

    def _claim(self, file: Path, task_id: str) -> None:
        if (owners := self._read()).get(file.name) != task_id:
            content = json.dumps(owners | {file.name: task_id}, indent=2, ensure_ascii=False)
            with contextlib.suppress(OSError):  # a folder that is only read changes no hands
                save_users_file(self._owners, content.encode(), within=self._root)

    def _read(self) -> dict[str, str]:
        return {
            name: str(each) for name, each in OptionFile(self._owners, self._root).read().items()
        }
