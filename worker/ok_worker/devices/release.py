"""Run as a program: let go of the keys and buttons that a dead worker left down."""

import os
from pathlib import Path

from ok_protocol.held_inputs import HeldInputs
from ok_worker.devices.registry import release_held

if __name__ == "__main__":
    held_inputs = HeldInputs(Path.cwd())
    if held := held_inputs.read():
        os.environ.update(held.variables)
    release_held(held_inputs)
