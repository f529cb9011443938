"""Handing the dict of `OK(config)` to the workers, in a file that only its owner can read."""

import logging
import pickle
import sys
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from ok_protocol.errors import Code, Refusal

log = logging.getLogger("ok")

REFERENCE = "OK(config)"
PATH = Path("logs/runtime/config.pickle")


def pack(config: Mapping[str, Any], essential: Container[str]) -> bytes:
    import cloudpickle  # unlike pickle, it carries lambdas and the main script's functions

    packed = {}
    for key, value in config.items():
        try:
            packed[key] = cloudpickle.dumps(value)
        except (TypeError, pickle.PicklingError) as error:
            message = f"config[{key!r}] cannot be sent to the worker process: {error}."
            if key in essential:
                raise Refusal(Code.BAD_CONFIG, f"{message} Use plain values there.") from None
            log.warning("%s Tasks will not see it.", message)
    return pickle.dumps((sys.path[0], packed))


def unpack(root: Path) -> dict[str, Any]:
    script_folder, packed = pickle.loads((root / PATH).read_bytes())
    sys.path.append(script_folder)
    return {key: pickle.loads(value) for key, value in packed.items()}
