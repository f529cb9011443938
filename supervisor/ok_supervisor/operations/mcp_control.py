"""What the operations need of the MCP server, which is a layer above them."""

from pathlib import Path
from typing import Protocol

from ok_supervisor.operations.calls import Call


class McpControl(Protocol):
    url: str | None  # None while it is off
    record_path: Path | None
    error: str | None  # of the last try to turn it on
    call: Call

    async def turn_on(self) -> None: ...

    def turn_off(self) -> None: ...
