"""Named groups of options that all of a project's tasks share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ok_protocol.text import suggest
from ok_worker.context.options import OptionFile, TaskOptions, complaint_about, secret_keys

BASIC = "Basic Options"
# ok-script's own settings. Tasks may read them, and none changes what the runtime does.
BASIC_DEFAULTS = {
    "Enable MCP Server": False,
    "Auto Start Game When App Starts": False,
    "Minimize Window to System Tray when Closing": False,
    "Mute Game while in Background": False,
    "Auto Resize Game Window": True,
    "Exit App when Game Exits": False,
    "Use DirectML": "Yes",
    "Trigger Interval": 1,
    "Start/Stop": "F9",
    "Kill Launcher After Start": True,
    "Launch with DX11": False,
}


class ConfigOption:
    """Declares a group, for the config's `global_configs`.

        keys = ConfigOption("Hotkeys", {"Jump": "space"}, description="As set in the game")

    `validator(key, value)` returns whether the value is good, and if not, why.
    """

    def __init__(
        self,
        name: str,
        default: dict[str, Any] | None = None,
        description: str = "",
        config_description: dict[str, str] | None = None,
        config_type: dict[str, Any] | None = None,
        validator: Callable[[str, Any], tuple[object, str | None]] | None = None,
        icon: object = None,
        show_at_tab: bool = False,
    ) -> None:
        self.name, self.description, self.default_config = name, description, default or {}
        self.config_description, self.config_type = config_description or {}, config_type or {}
        self.validator, self.icon, self.show_at_tab = validator, icon, show_at_tab


def create_basic_options(enable_blur: bool = False) -> ConfigOption:
    """ok-script's own group of settings."""
    return ConfigOption(BASIC, dict(BASIC_DEFAULTS))


@dataclass(frozen=True)
class Group:
    declared: ConfigOption
    values: TaskOptions


class GlobalOptions:
    """`executor.global_config`. It owns one live dict for each group."""

    def __init__(
        self,
        declared: Iterable[ConfigOption],
        file_of: Callable[[str], OptionFile | None],
        on_secret: Callable[[str], None],
    ) -> None:
        self.groups: dict[str, Group] = {}
        self._file_of, self._on_secret = file_of, on_secret
        for option in declared:
            self._add(option)

    def get_config(self, option: ConfigOption | str) -> TaskOptions:
        """A group's values, by its declaration, its name, or any key in it."""
        return self._find(option).values

    def get_config_desc(self, option: ConfigOption | str) -> dict[str, str]:
        """A group's help texts."""
        return self._find(option).declared.config_description

    def _find(self, option: ConfigOption | str) -> Group:
        if not isinstance(option, str):
            return self.groups.get(option.name) or self._add(option)
        having = (group for group in self.groups.values() if option in group.values)
        if group := self.groups.get(option) or next(having, None):
            return group
        if option == BASIC or option in BASIC_DEFAULTS:
            return self._add(create_basic_options())
        raise LookupError(
            f"There are no global options {option!r}. {suggest(option, self.groups)} "
            "Declare them with a ConfigOption under global_configs in the config."
        )

    def _add(self, option: ConfigOption) -> Group:
        def validate(key: str, value: Any) -> str | None:
            good, reason = option.validator(key, value) if option.validator else (True, None)
            refused = None if good else reason or "its validator refuses that"
            return complaint_about(option.config_type, key, value) or refused

        secret = secret_keys(option.default_config, option.config_type)
        file = self._file_of(option.name)
        values = TaskOptions(option.default_config, file, validate, secret, self._on_secret)
        values.load()
        return self.groups.setdefault(option.name, Group(option, values))
