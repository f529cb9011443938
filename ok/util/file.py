"""Paths in the project's folder, where ok-script has them."""

import shutil
from pathlib import Path

from ok.globals import og


def get_relative_path(*files: str) -> str:
    """The parts joined onto the project's folder."""
    return str(Path(og.app_path, *files))


get_path_relative_to_exe = get_relative_path


def clear_folder(folder_path: str) -> None:
    """Delete everything in a folder, if there is such a folder."""
    folder = Path(folder_path)
    for entry in folder.iterdir() if folder.is_dir() else []:
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
