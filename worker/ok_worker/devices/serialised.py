"""Letting a task's threads share a device, one call at a time."""

from contextlib import AbstractContextManager
from typing import Any, cast

from ok_worker.devices.device import Device


class _Serialised:
    def __init__(self, device: Device, lock: AbstractContextManager[object]) -> None:
        self._device, self._lock = device, lock

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._device, name)

        def locked(*arguments: Any, **named: Any) -> Any:
            with self._lock:
                return method(*arguments, **named)

        setattr(self, name, locked)
        return locked


def serialised(device: Device, lock: AbstractContextManager[object]) -> Device:
    return cast(Device, _Serialised(device, lock))
