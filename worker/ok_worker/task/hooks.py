"""Calling a task's hooks, so that a hook whose body never ran cannot count as a success."""

import contextlib
import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from types import CodeType
from typing import Any

import numpy as np

from ok_worker.errors import ContractError, FinishedException

RESET_HOOKS = ("reset_to_start", "verify_start_state")
_MONITORING_TOOL_ID = 4  # sys.monitoring reserves 0, 1, 2 and 5
_MAX_DECORATOR_DEPTH = 8

_exhausted_generators: set[CodeType] = set()


def check_synchronous(cls: type) -> None:
    """Raise `ContractError` if a hook of `cls` is a coroutine function or a generator function."""
    for name in (*RESET_HOOKS, "run", "after_init", "post_init", "on_create", "on_destroy"):
        hook = getattr(cls, name, None)
        if inspect.iscoroutinefunction(hook) or inspect.isasyncgenfunction(hook):
            raise ContractError(f"{name} is async, and hooks must be synchronous. Use `def`.", hook)
        if inspect.isgeneratorfunction(hook):
            raise ContractError(f"{name} has a `yield`, so it would never run. Remove that.", hook)


def call_hook(hook: Callable[[], Any], name: str) -> Any:
    """Return the result of `hook()`. Raise `ContractError` if the hook only deferred its work."""
    if generator := _find_decorated_generator(hook, name.rpartition(".")[2]):
        _watch_generator(generator.__code__)
    result = hook()
    if isinstance(result, Awaitable):
        if inspect.iscoroutine(result):
            result.close()
        raise ContractError(
            f"{name} returned an awaitable, which nothing awaits. Wrap it in asyncio.run().", hook
        )
    if isinstance(result, Generator | AsyncGenerator | map | filter | zip | enumerate):
        raise ContractError(
            f"{name} returned a {type(result).__name__}, which nothing iterates, so its work was "
            "not done. Remove the `yield`, or return list(...).",
            hook,
        )
    if generator and generator.__code__ not in _exhausted_generators:
        raise ContractError(
            f"{name} has a `yield`, and its decorator did not run it to the end. Remove the `yield`.",
            generator,
        )
    return bool(result) if isinstance(result, np.bool_) else result


def call_action_hook(hook: Callable[[], Any], name: str) -> Any:
    """`call_hook` for a hook that reports failure by returning False."""
    if (result := call_hook(hook, name)) is False:
        raise ContractError(f"{name} returned False.", hook)
    return result


def call_run_hook(hook: Callable[[], Any], name: str = "run") -> Any:
    """`call_action_hook` for `run`, which `FinishedException` ends successfully."""
    with contextlib.suppress(FinishedException):
        return call_action_hook(hook, name)
    return None


def _find_decorated_generator(hook: Any, name: str) -> Any:
    """Return the generator function called `name` that the decorators of `hook` wrap, or None."""
    functions = [getattr(hook, "__func__", hook)]
    for _ in range(_MAX_DECORATOR_DEPTH):
        functions = [inner for function in functions for inner in _list_wrapped(function)]
        for function in functions:
            is_lazy = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
            if is_lazy and function.__code__.co_name == name:
                return function
    return None


def _list_wrapped(function: Any) -> list[Any]:
    """Return the functions that `function` wraps, with or without `functools.wraps`."""
    candidates = [getattr(function, "__wrapped__", None)]
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # the cell is empty
            candidates.append(cell.cell_contents)
    return list(dict.fromkeys(filter(inspect.isfunction, candidates)))


def _watch_generator(code: CodeType) -> None:
    """Add `code` to `_exhausted_generators` when it next runs to its end."""
    _register_monitoring_tool()
    _exhausted_generators.discard(code)
    sys.monitoring.set_local_events(_MONITORING_TOOL_ID, code, sys.monitoring.events.PY_RETURN)


@functools.cache
def _register_monitoring_tool() -> None:
    sys.monitoring.use_tool_id(_MONITORING_TOOL_ID, "ok-runtime")
    sys.monitoring.register_callback(
        _MONITORING_TOOL_ID,
        sys.monitoring.events.PY_RETURN,
        lambda code, offset, value: _exhausted_generators.add(code),
    )
