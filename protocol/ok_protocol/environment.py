"""The environment variables that a command hands to the supervisor for its run."""

import os
from collections.abc import Mapping

TOKEN_VARIABLE = "OK_SCRIPT_MCP_TOKEN"
# These say which screen is the project's, so they stay the supervisor's whoever calls.
SCREEN_VARIABLES = ("DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE")


def callers_environment() -> dict[str, str]:
    """Ours, less the token and whatever is not text."""
    return {
        name: value
        for name, value in os.environ.items()
        if name != TOKEN_VARIABLE
        and not any("\ud800" <= character <= "\udfff" for character in name + value)
    }


def with_own_screen(callers: Mapping[str, str] | None) -> dict[str, str]:
    """A caller's environment, or else ours, with our screen in either case."""
    given = os.environ if callers is None else callers
    others = {name: value for name, value in given.items() if name not in SCREEN_VARIABLES}
    return others | {name: os.environ[name] for name in SCREEN_VARIABLES if name in os.environ}
