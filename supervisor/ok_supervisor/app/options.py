"""How a supervisor is to be run."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ServeOptions:
    mode: Literal["mcp", "gui", "command"]  # a command's supervisor lasts only as long as it does
    mcp: bool = False
    for_bridge: bool = False  # an agent started it, and no person asked for it
    port: int | None = None
    idle_exit: float | None = None
    config: bytes | None = None  # packed by `given_config`
