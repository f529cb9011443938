"""`import helper` in a plugin means its own helper, whatever other plugins call theirs."""

import builtins
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

PLUGINS = "ok_import"


class PluginAwareLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.name.startswith(f"{PLUGINS}."):
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_in_plugin}
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name.startswith(f"{PLUGINS}.") else None
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = PluginAwareLoader(name, spec.origin)
        return spec


def enable_plugin_imports() -> None:
    """For tests and replays. A worker's own import hook does this already."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)


def _import_in_plugin(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> ModuleType:
    if level == 0 and globals:
        package = ".".join(globals["__name__"].split(".")[:2])
        if PathFinder.find_spec(name.partition(".")[0], sys.modules[package].__path__):
            beside = Path(next(iter(sys.modules[package].__path__)), name.partition(".")[0])
            if beside.with_suffix(".py").exists() or any(beside.glob("*.py")):
                globals, level = {"__package__": package}, 1
    return builtins.__import__(name, globals, locals, fromlist, level)
