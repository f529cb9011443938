"""The kinds of device, and which one a target's config asks for."""

import contextlib
import sys
from collections.abc import Callable

from ok_protocol.held_inputs import HeldInputs
from ok_protocol.settings import Target
from ok_worker.devices.device import Device, DeviceOptions
from ok_worker.errors import DisplayError

DeviceClass = Callable[[Target, DeviceOptions], Device]


def _desktop() -> DeviceClass:
    """This computer's own screen."""
    if sys.platform == "win32":
        from ok_worker.devices.windows.device import WindowsDevice

        return WindowsDevice
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        try:
            from ok_worker.devices.x11.device import X11Device
        except OSError as error:
            raise DisplayError(
                f"The X11 client library did not load: {error}. Install it (Debian: apt install "
                "libxcb1 libxcb-randr0 libxcb-render0 libxcb-shm0 libxcb-xfixes0)."
            ) from None
        return X11Device


def _vnc() -> DeviceClass:
    from ok_worker.devices.vnc.device import VncDevice

    return VncDevice


def _unsupported(target: Target, options: DeviceOptions) -> Device:
    raise DisplayError(
        f"The config's only target is {target.unsupported!r}, and ok-runtime has no such device. "
        "Name the emulator's or browser's window under 'windows'."
    )


# By `Target.device`. Each entry imports its class only when it is called.
DEVICES: dict[str, Callable[[], DeviceClass]] = {
    "desktop": _desktop,
    "vnc": _vnc,
    "unsupported": lambda: _unsupported,
}


def open_device(target: Target, options: DeviceOptions) -> Device:
    return DEVICES[target.device]()(target, options)


def preload() -> None:
    """Do the usual device's slow imports now. What fails here is reported when it is opened."""
    with contextlib.suppress(DisplayError):
        DEVICES[Target().device]()


def release_held(held_inputs: HeldInputs) -> None:
    """Let go of what a dead worker held, through the device that it held it with."""
    if held := held_inputs.read():
        try:
            target = Target.model_validate(held.target)
            with contextlib.closing(
                DEVICES[held.device]()(target, DeviceOptions(held_inputs))
            ) as device:
                device.release_recorded(held.inputs)
        except DisplayError:
            if held.target:  # a screen elsewhere may come back, with the keys still down
                raise
        held_inputs.clear()  # a display that is gone holds nothing
