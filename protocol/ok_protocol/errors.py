"""Refusals: calls that were turned down before they changed anything."""

from enum import StrEnum

from ok_protocol.masking import mask


class Code(StrEnum):
    """Stable names that a client may branch on."""

    BAD_ARGUMENT = "bad_argument"
    BAD_CONFIG = "bad_config"
    BAD_FILE = "bad_file"
    BAD_TEMPLATE = "bad_template"
    BUSY = "busy"
    INTERNAL = "internal"
    MCP_OFF = "mcp_off"
    NO_CONFIG = "no_config"
    NO_DISPLAY = "no_display"
    NO_FRAME = "no_frame"
    NO_SECRET = "no_secret"
    NO_SUPERVISOR = "no_supervisor"
    NO_TARGET = "no_target"
    PORT = "port"
    STORAGE = "storage"
    UNKNOWN_RUN = "unknown_run"
    UNKNOWN_SKILL = "unknown_skill"
    UNKNOWN_TASK = "unknown_task"
    WORKER_LOST = "worker_lost"


class Refusal(Exception):
    """A refused call. The message gives the cause and the next step."""

    def __init__(self, code: Code, message: str) -> None:
        message = mask(message)
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
