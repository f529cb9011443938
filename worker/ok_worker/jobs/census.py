"""Reading a project's source for uses of what ok-script has and we lack."""

import ast
import importlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ok.globals import og
from ok.gui import QtOnly
from ok_worker.context.executor import Executor
from ok_worker.context.interaction import GenshinInteraction

# Of ok-script's BaseTask. Any other name on `self` may be the project's own.
LACKING_METHODS = frozenset(
    """adb_shell adb_ui_dump create_shortcut duguang_ocr ensure_capture fix_match_regex fix_texts
    get_overlay_view get_status go_to_tab is_scene ocr_fun on_feature onnx_ocr paddle_ocr
    rapid_ocr reload_tasks update_capture wait_scene""".split()  # noqa: SIM905
)
_SKIPPED = {"logs", "node_modules", "site-packages", "__pycache__"}
_MAX_FILES, _MAX_BYTES = 5000, 2 << 20


@dataclass(frozen=True)
class Use:
    file: str
    line: int
    what: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}  {self.what}"


def lacking_uses(context: Executor) -> list[Use]:
    trees = dict(_sources(context.root))
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)}
    method = context.method
    # A receiver is known by its name, so one under an alias is missed.
    receivers = {
        "og": og,
        "executor": context,
        "_executor": context,
        "_app": context.app,
        "og.app": context.app,
        "device_manager": context.device_manager,
        "global_config": context.global_config,
        "self.hwnd": method.hwnd_window,
        "hwnd_window": method.hwnd_window,
        "executor.method": method,
        "interaction": GenshinInteraction(method),
    }
    members = {name: set(dir(each)) for name, each in receivers.items()}

    def lacks(node: ast.Attribute) -> bool:
        receiver = f".{ast.unparse(node.value)}"
        if receiver == ".self":
            return node.attr in LACKING_METHODS
        return any(receiver.endswith(f".{n}") and node.attr not in m for n, m in members.items())

    found = []
    for file, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                found += [Use(file, node.lineno, each) for each in _lacking_imports(node)]
            elif isinstance(node, ast.Attribute) and node.attr not in own and lacks(node):
                found.append(Use(file, node.lineno, ast.unparse(node)[-80:]))
    return sorted(set(found), key=lambda use: (use.file, use.line, use.what))


def _lacking_imports(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    named = isinstance(node, ast.ImportFrom)
    for alias in node.names:
        module = alias.name
        if isinstance(node, ast.ImportFrom):
            module = "" if node.level else node.module or ""
        if module.partition(".")[0] == "ok" and alias.name != "*":
            name = f"{module}.{alias.name}" if named else module
            try:
                found = importlib.import_module(module)
                if named and not hasattr(found, alias.name):
                    importlib.import_module(name)
                elif named and isinstance(getattr(found, alias.name), QtOnly):
                    yield f"{name} (for Qt: it imports, and does nothing)"
            except ImportError:
                yield name


def _sources(root: Path) -> Iterator[tuple[str, ast.Module]]:
    count = 0
    for folder, folders, files in os.walk(root):
        ours = (f for f in folders if f[0] != "." and f not in _SKIPPED)
        folders[:] = [f for f in ours if not Path(folder, f, "pyvenv.cfg").exists()]
        for path in (Path(folder, name) for name in files if name.endswith(".py")):
            if (count := count + 1) > _MAX_FILES:
                return
            try:
                if path.stat().st_size <= _MAX_BYTES:
                    yield path.relative_to(root).as_posix(), ast.parse(path.read_bytes())
            except OSError, SyntaxError, ValueError, RecursionError:
                continue  # if a task needs that file, its own check says what is wrong
