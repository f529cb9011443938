"""A property that a task may also use as an attribute of its own."""

from collections.abc import Callable
from typing import Any, cast


class assignable[T]:  # in lower case, like `property`
    """Worked out at each read, until the task assigns to the name. After that it is the task's."""

    def __init__(self, fget: Callable[[Any], T]) -> None:
        self.fget, self.__doc__ = fget, fget.__doc__

    def __get__(self, task: object, owner: type | None = None) -> T:
        return cast(T, self) if task is None else self.fget(task)
