"""`Config` and `ConfigOption`, where ok-script has them."""

import copy
import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ok.util.file import get_relative_path
from ok_protocol.files import save_users_file
from ok_protocol.masking import is_secret_name
from ok_worker.context.global_options import ConfigOption
from ok_worker.context.options import OptionError, OptionFile

__all__ = ["Config", "ConfigOption"]

log = logging.getLogger("ok")


class Config(dict[str, Any]):
    """A dict that saves itself as `<folder>/<name>.json` whenever a key is assigned.

    A saved value that is missing, of another type or refused becomes its default, and keys
    without a default go. `validator(key, value)` returns whether it is good, and if not, why.
    """

    config_folder = "configs"

    def __init__(
        self,
        name: str,
        default: Mapping[str, Any],
        folder: str | None = None,
        validator: Callable[[str, Any], tuple[object, str | None]] | None = None,
    ) -> None:
        super().__init__(copy.deepcopy(dict(default)))
        self.default, self.validator = default, validator
        self.config_file = get_relative_path(folder or self.config_folder, f"{name}.json")
        path = Path(self.config_file)
        try:
            saved = OptionFile(path).read()
        except OptionError as error:
            path.replace(kept := path.with_suffix(".json.damaged"))
            log.warning("%s The defaults apply, and the file is now %s.", error, kept.name)
            saved = {}
        for key in default.keys() & saved.keys():
            if isinstance(saved[key], type(default[key])) and self.validate(key, saved[key]):
                super().__setitem__(key, saved[key])
        if self != saved:
            self.save_file()

    def __setitem__(self, key: str, value: Any) -> None:
        if self.validate(key, value):
            super().__setitem__(key, value)
            self.save_file()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def pop(self, key: str, default: Any = None) -> Any:
        value = super().pop(key, default)
        self.save_file()
        return value

    def clear(self) -> None:
        super().clear()
        self.save_file()

    def validate(self, key: str, value: Any) -> bool:
        good, reason = self.validator(key, value) if self.validator else (True, None)
        if not good:
            log.warning("%s: the value for %r was refused: %s", self.config_file, key, reason)
        return bool(good)

    def get_default(self, key: str) -> Any:
        return self.default.get(key)

    def has_user_config(self) -> bool:
        return any(not key.startswith("_") for key in self)

    def reset_to_default(self) -> None:
        super().clear()
        self.update(copy.deepcopy(dict(self.default)))
        self.save_file()

    def save_file(self) -> None:
        data = json.dumps(self, indent=4, ensure_ascii=False).encode()
        has_secret = any(is_secret_name(str(key)) and value for key, value in self.items())
        save_users_file(Path(self.config_file), data, private=has_secret)
