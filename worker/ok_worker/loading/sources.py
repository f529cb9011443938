"""Importing project code from its source every time, and knowing when that source has changed."""

import ast
import hashlib
import importlib
import importlib.util
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from ok_protocol.origins import is_project_file
from ok_worker.context.source_code import compile_source
from ok_worker.loading.plugin_imports import PluginAwareLoader

_OURS = ("ok", "ok_protocol", "ok_worker", "ok_supervisor")
_CLOCK_STEP = 2_000_000_000  # nanoseconds; the coarsest file systems count time in these


def _import_statements(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif not isinstance(node, ast.FunctionDef | ast.expr):  # a function imports afresh when called
        for child in ast.iter_child_nodes(node):
            yield from _import_statements(child)


def modules_of_bases(source: bytes) -> list[str]:
    """The modules from which a task file takes its classes' bases."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        return []
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    bases = {ast.unparse(base).partition(".")[0] for node in classes for base in node.bases}
    modules = []
    for node in _import_statements(tree):
        origin = node.module if isinstance(node, ast.ImportFrom) else None
        for alias in node.names:
            if (alias.asname or alias.name).partition(".")[0] in {*bases, "*"}:
                modules += [origin, f"{origin}.{alias.name}"] if origin else [alias.name]
    return modules


class Source:
    """A file's content as it was loaded."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.superseded = False  # it holds objects from a module that has since been reloaded
        self._content = content
        self._statements: list[ast.Import | ast.ImportFrom] | None = None
        self._trusted: tuple[int, ...] | None = None

    def imports(self, package: str | None) -> Iterator[str]:
        """The modules that it may have taken something from as it loaded."""
        if self._statements is None:
            self._statements = list(_import_statements(ast.parse(self._content)))
        for node in self._statements:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif package or not node.level:
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))

    @property
    def changed(self) -> bool:
        try:
            status = Path(self.path).stat()
            stamp = status.st_mtime_ns, status.st_ctime_ns, status.st_size
            if stamp != self._trusted:
                if hashlib.sha256(Path(self.path).read_bytes()).hexdigest() != self.sha256:
                    return True
                # A recent file could be edited again without its times moving.
                self._trusted = stamp if time.time_ns() - max(stamp[:2]) > _CLOCK_STEP else None
        except OSError:
            return True
        return self.superseded


Taken = dict[str, tuple[ModuleType | None, Source | None]]


class Sources:
    """An import hook for every module that is neither a library's nor ours."""

    def __init__(self, root: Path) -> None:
        self.loaded: dict[str, Source] = {}
        self._siblings: Path | None = None
        self._shadowed: Taken = {}  # the project's modules that siblings of the same name hide
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        sys.path.insert(0, str(root))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            ours = name.partition(".")[0] in _OURS
            if is_project_file(spec.origin) and not ours:
                spec.loader = _Loader(name, spec.origin, self)
        return spec

    def changed(self, among: Callable[[str], bool] = lambda name: True) -> dict[str, Source]:
        hidden = {name: source for name, (_, source) in self._shadowed.items() if source}
        return {
            n: s
            for each in (self.loaded, hidden)
            for n, s in each.items()
            if among(n) and s.changed
        }

    def use_siblings(self, folder: Path | None) -> None:
        """Import first from a task file's folder, and forget what came from the last such folder."""
        if folder == self._siblings:
            return
        if self._siblings:
            sys.path[:] = [entry for entry in sys.path if entry != str(self._siblings)]
            self.forget([name for name in self.loaded if self._from(self._siblings, name)])
            self.restore(self._shadowed)
        self._siblings, self._shadowed = None, {}
        if folder and str(folder) not in sys.path:
            self._siblings = folder
            sys.path.insert(0, str(folder))
            tops = {name: folder / name.partition(".")[0] for name in self.loaded}
            self._shadowed = self.forget(
                name
                for name, top in tops.items()
                if top.with_suffix(".py").exists() or (top / "__init__.py").exists()
            )

    def forget(self, names: Iterable[str]) -> Taken:
        """Make the next import of these modules start afresh. Returns what `restore` needs."""
        taken = {name: (sys.modules.pop(name, None), self.loaded.pop(name, None)) for name in names}
        for name, (module, _) in taken.items():
            parent, _, child = name.rpartition(".")
            if module and getattr(sys.modules.get(parent), child, None) is module:
                delattr(sys.modules[parent], child)
        return taken

    def restore(self, taken: Taken) -> None:
        for name, (module, source) in sorted(taken.items()):
            parent, _, child = name.rpartition(".")
            if source:
                self.loaded[name] = source
            if module:
                sys.modules[name] = module
                if parent in sys.modules and not hasattr(sys.modules[parent], child):
                    setattr(sys.modules[parent], child, module)

    def reachable(self, names: Iterable[str]) -> set[str]:
        """These modules of the project, and all that they import in their turn."""
        found, coming = set[str](), list(names)
        while coming:
            name = coming.pop()
            if name not in found and name in self.loaded and (module := sys.modules.get(name)):
                found.add(name)
                coming += self.loaded[name].imports(module.__package__)
        return found

    def mark_dependants(self, replaced: set[str]) -> None:
        """Note which modules still hold what they imported from the replaced ones."""
        for name, source in self.loaded.items():
            if name not in replaced and (module := sys.modules.get(name)):
                source.superseded |= not replaced.isdisjoint(source.imports(module.__package__))

    def _from(self, folder: Path, name: str) -> bool:
        top = folder / name.partition(".")[0]
        path = Path(self.loaded[name].path)
        return path == top.with_suffix(".py") or path.is_relative_to(top)


class _Loader(PluginAwareLoader):
    def __init__(self, name: str, path: str, sources: Sources) -> None:
        super().__init__(name, path)
        self._sources = sources

    def get_code(self, fullname: str) -> CodeType:
        # Never a bytecode cache, which misses an edit of the same size in the same second.
        content = self.get_data(self.path)
        self._sources.loaded[fullname] = Source(self.path, content)
        return compile_source(content, self.path)
