"""A task's values as JSON."""

import contextlib
import dataclasses
import json
import reprlib
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from pydantic import JsonValue

from ok_protocol.files import saving, write_atomically
from ok_protocol.masking import MASK, count_secrets, mask, mask_values
from ok_protocol.text import shorten
from ok_worker.box import Box

_IN_RECORD = 20_000  # bytes; more would crowd an agent's reply
_LARGE_RESULT_BYTES = 64 << 20


class _MaskingRepr(reprlib.Repr):
    """Masks each text before it is truncated."""

    def repr_str(self, x: str, level: int) -> str:
        return super().repr_str(mask(x), level)

    def repr_instance(self, x: object, level: int) -> str:
        try:
            return shorten(repr(x), self.maxother)
        except Exception:  # noqa: BLE001 (project code)
            return f"<{type(x).__name__}>"


_REPR = _MaskingRepr(maxother=200, maxstring=200)


def _fallback(value: Any) -> Any:
    if isinstance(value, Box):
        return {
            "name": value.name,
            "bbox": value.bbox,
            "confidence": round(float(value.confidence), 4),
        }
    if isinstance(value, np.generic | np.ndarray) and value.size <= 10_000:
        return value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, set | frozenset):
        return list(value)
    return str(value) if isinstance(value, PurePath | date | Enum | Decimal) else _REPR.repr(value)


def _encode(value: object) -> bytes:
    try:
        text = json.dumps(value, default=_fallback, ensure_ascii=False)
        if count_secrets():
            text = json.dumps(mask_values(json.loads(text)), ensure_ascii=False)
    except Exception:  # noqa: BLE001 (a cycle, or project code that raises)
        text = json.dumps(mask(_REPR.repr(value)), ensure_ascii=False)
    return text.encode(errors="replace")


def plain(value: object) -> JsonValue:
    """`value` in JSON's types. One that is too large for a record is truncated."""
    return _decode_for_record(_encode(value))[0]


def store_result(value: object, overflow_path: Path, add_note: Callable[[str], None]) -> JsonValue:
    """`plain` for a run's result. If that is truncated, all of it is written to `overflow_path`."""
    data = _encode(value)
    if count_secrets() and MASK.encode() in data:
        add_note(f"The result had a secret in it, which is recorded as {MASK}.")
    result, is_truncated = _decode_for_record(data)
    if not (is_truncated and isinstance(result, dict)):
        return result
    with saving(overflow_path, "The task finished, but its result is lost. Free some disk space."):
        write_atomically(overflow_path, data, within=overflow_path.parent)
    if len(data) > _LARGE_RESULT_BYTES:
        add_note(f"The result has {len(data) >> 20} MB. All of it is in {overflow_path}.")
    return result | {"path": str(overflow_path)}


def _decode_for_record(data: bytes) -> tuple[JsonValue, bool]:
    """Return the value, or else a summary of it, and whether it is a summary."""
    if len(data) <= _IN_RECORD:
        with contextlib.suppress(ValueError, RecursionError):
            value: JsonValue = json.loads(data, parse_constant=lambda name: None)
            if _depth(value) < 50:
                return value, False
    return {
        "truncated": True,
        "bytes": len(data),
        "start": data[:500].decode(errors="ignore"),
    }, True


def _depth(value: JsonValue) -> int:
    inner = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    )
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)
