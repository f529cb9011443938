"""Plugins: folders under `ok_import/` that have a `manifest.json`."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from ok_protocol.text import problems
from ok_worker.loading.plugin_imports import PLUGINS
from ok_worker.loading.sources import Source


class Manifest(BaseModel, coerce_numbers_to_str=True):
    file_name: Annotated[str, Field(pattern=r"^[^/\\:]+$")]
    script_name: str
    version: str
    tasks: list[tuple[str, str]]
    page: str | None = None


@dataclass(frozen=True)
class Plugin:
    folder: Path
    manifest: Manifest
    source: Source  # of the manifest
    page: str | None = None  # HTML for the console

    @property
    def name(self) -> str:
        return self.manifest.file_name

    @property
    def tasks(self) -> list[tuple[str, str]]:
        """Each task's full module name, and its class."""
        package = package_of(self.folder)
        return [(f"{package}.{module}", name) for module, name in self.manifest.tasks]

    @property
    def redefined(self) -> bool:
        """Whether its manifest is gone, or has become another that can be read."""
        if not self.source.changed:
            return False
        with contextlib.suppress(FileNotFoundError):
            try:
                read_plugin(self.folder)
            except ValueError:
                return False
        return True

    @property
    def features(self) -> Path:
        return self.folder / "assets" / "coco_annotations.json"


def package_of(folder: Path) -> str:
    return f"{PLUGINS}.{folder.name}"


def plugin_folders(root: Path) -> list[Path]:
    return sorted(path.parent for path in (root / PLUGINS).glob("*/manifest.json"))


def read_plugin(folder: Path) -> Plugin:
    path = folder / "manifest.json"
    if "." in folder.name:
        raise ValueError(f"Python cannot import from {folder}. Rename it without the dot.")
    source = Source(str(path), content := path.read_bytes())
    try:
        manifest = Manifest.model_validate(json.loads(content))
    except ValidationError as error:
        raise ValueError(f"Fix {path}: {problems(error)}") from None
    except ValueError as error:
        raise ValueError(f"Fix {path}, which is not UTF-8 JSON: {error}") from None
    if not manifest.page:
        return Plugin(folder, manifest, source)
    page = (folder / manifest.page).resolve()
    if not (
        page.is_relative_to(folder.resolve()) and page.is_file() and page.stat().st_size <= 1 << 20
    ):
        raise ValueError(f"Fix {path}: page must be a file of at most 1 MB in the plugin's folder.")
    return Plugin(folder, manifest, source, page.read_text("utf-8-sig"))
