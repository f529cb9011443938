"""`safe_get`, where ok-script has it."""

from collections.abc import Sequence
from typing import Any


def safe_get(lst: Sequence[Any], idx: int, default: Any = None) -> Any:
    """An item by its index, or `default` if that is out of range."""
    return lst[idx] if -len(lst) <= idx < len(lst) else default
