"""ok-script's Qt modules are not here. Their names import, so that a file which has a Qt tab beside
its tasks or tests still loads, and each raises when it is used."""

import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn


class QtOnly(type):
    """The class of such names. They can be subclassed, and their members named."""

    def __getattr__(cls, name: str) -> QtOnly:
        return _member(cls.__name__, name)

    def __call__(cls, *arguments: object, **named: object) -> NoReturn:
        raise NotImplementedError(
            f"{cls.__name__} is part of ok-script's Qt window, which ok-runtime does not have. "
            "Use the console, or self.notification. `ok doctor` lists each such use."
        )


def _member(owner: str, name: str) -> QtOnly:
    if name.startswith("_"):
        raise AttributeError(name)
    return QtOnly(f"{owner}.{name}", (), {})


class _Declaration(QtOnly):
    """For what a tab's class declares as it is defined, which must not raise."""

    def __call__(cls, *arguments: Any, **named: object) -> Any:
        bare_decorator = len(arguments) == 1 and callable(arguments[0])
        return arguments[0] if bare_decorator else cls


WebCustomTab = _member("ok", "WebCustomTab")
WebTabConfig, task_tab_action, task_tab_query = (
    _Declaration(name, (), {}) for name in ("WebTabConfig", "task_tab_action", "task_tab_query")
)


def members_of(module: str) -> Callable[[str], QtOnly]:
    """A module's `__getattr__`."""
    return lambda name: _member(module, name)


class _Finder(Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.startswith("ok.gui.") else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = members_of(module.__name__)


sys.meta_path.append(_Finder())
