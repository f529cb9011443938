"""A task's options: its defaults, what the user saved, and the overrides for one run."""

import contextlib
import copy
import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ok_protocol.files import make_private, save_users_file
from ok_protocol.masking import MASK, is_secret_name, list_option_secrets
from ok_protocol.text import suggest
from ok_worker.context.source_code import is_quoted_in_project

Validate = Callable[[str, Any], object]

_KINDS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}


class OptionError(ValueError):
    """An option was given a value that its task does not accept."""


@dataclass(frozen=True)
class OptionFile:
    """Where one task's options are saved."""

    path: Path
    root: Path | None = None
    on_use: Callable[[], None] = lambda: None

    def read(self) -> dict[str, Any]:
        try:
            saved = json.loads(self.path.read_bytes())
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise OptionError(f"Cannot read {self.path}: {error.strerror}.") from None
        except ValueError as error:
            cause = getattr(error, "reason", error)  # the bytes that it would quote may be secret
            raise OptionError(
                f"{self.path} is not UTF-8 JSON: {cause}. Fix it or delete it."
            ) from None
        if not isinstance(saved, dict):
            raise OptionError(f"{self.path} must hold one JSON object. Fix it or delete it.")
        self.on_use()
        return saved

    def save(self, values: Mapping[str, Any], *, private: bool) -> None:
        content = json.dumps(self.read() | dict(values), indent=2, ensure_ascii=False)
        save_users_file(self.path, content.encode(), within=self.root, private=private)
        self.on_use()


def secret_keys(defaults: Mapping[str, Any], kinds: Mapping[str, Any]) -> set[str]:
    """The options that are declared secret, and those that are named like a password."""

    def is_secret(key: str) -> bool:
        kind = kinds[key] if isinstance(kinds.get(key), dict) else {}
        default = defaults[key]
        names = [key, *default] if isinstance(default, dict) else [key]
        free = not isinstance(default, bool) and "options" not in kind
        return bool(kind.get("secret", free and any(is_secret_name(str(n)) for n in names)))

    return set(filter(is_secret, defaults))


def choices_of(kinds: Mapping[str, Any], key: str) -> list[Any]:
    kind = kinds.get(key) or {}
    return list(kind.get("options") or kind.get("options_available") or [])


def complaint_about(kinds: Mapping[str, Any], key: str, value: Any) -> str | None:
    """Why a value is not among an option's choices, if it is not."""
    choices = choices_of(kinds, key)
    if choices and any(v not in choices for v in (value if isinstance(value, list) else [value])):
        return f"the choices are {', '.join(map(str, choices))}"
    return None


class TaskOptions(dict[str, Any]):
    """`self.config`. Assigning to a key validates the value and saves it. A copy is a plain dict."""

    def __init__(
        self,
        defaults: Mapping[str, Any],
        file: OptionFile | None,
        validate: Validate,
        secret: Collection[str] = (),
        on_secret: Callable[[str], None] = lambda value: None,
    ) -> None:
        super().__init__(copy.deepcopy(dict(defaults)))
        self.secret = secret
        self.invalid: dict[str, str] = {}  # what is wrong with each saved value that was refused
        self._unreadable: str | None = None
        self._defaults, self._file, self._validate = defaults, file, validate
        self._on_secret = on_secret
        self._for_this_run: dict[str, Any] = {}
        self._loaded: dict[str, Any] | None = None

    @property
    def problem(self) -> str | None:
        """Why its task must not run. What was refused has its default meanwhile."""
        if self._unreadable or not (self.invalid and self._file):
            return self._unreadable
        return (
            f"{' '.join(self.invalid.values())} Correct it in the console, or in {self._file.path}."
        )

    def require_valid(self) -> None:
        if self.problem:
            raise OptionError(self.problem)

    def load(self) -> None:
        """Take up what is saved. Keys that the task does not declare are kept as they are."""
        self._loaded = None
        self.refresh()

    def refresh(self) -> bool:
        """Take up an edit to the file, and say whether there was one."""
        before, self._unreadable = self._unreadable, None
        try:
            saved = self._file.read() if self._file else {}
        except OptionError as error:
            self._unreadable = str(error)
            return before != self._unreadable
        if edited := saved != self._loaded:
            self._take_up(saved)
        return edited or bool(before)

    def _take_up(self, saved: dict[str, Any]) -> None:
        values, self.invalid = {}, {}
        for key, value in saved.items():
            try:
                values[key] = self.checked(key, value)
            except OptionError as error:
                self.invalid[key] = str(error)
        self._loaded = copy.deepcopy(saved)
        # Never empty in between: another thread may be reading it.
        for key in self.keys() - self._defaults.keys() - values.keys():
            del self[key]
        super().update(copy.deepcopy(dict(self._defaults)) | values)
        for key in self.secret:
            self._announce(key, self[key])
        if self._file and any(self._is_secret(key) and value for key, value in saved.items()):
            with contextlib.suppress(OSError):  # an editor may have saved it as readable to all
                make_private(self._file.path)

    def checked(self, key: str, value: Any) -> Any:
        """The value in its default's type, which reads "3" from a command line as 3."""
        self._announce(key, value)
        if key not in self._defaults:
            for known in self._defaults:
                if str(known).casefold() == str(key).strip().casefold():
                    raise OptionError(f"Option {key!r} must be spelt {known!r}.")
            return value
        default = self._defaults[key]
        example, given = (
            ("", "that") if key in self.secret else (f", like {default!r}", repr(value))
        )
        kind: Any = type(default)
        if kind in _KINDS:
            if isinstance(value, str) and kind is not str:
                with contextlib.suppress(ValueError):
                    value = json.loads(value.lower() if kind is bool else value)
            if (
                {kind, type(value)} <= {int, float}
                and math.isfinite(value)
                and kind(value) == value
            ):
                value = kind(value)
            wrong = not isinstance(value, kind) or isinstance(value, bool) != (kind is bool)
            if wrong or (kind is float and not math.isfinite(value)):
                raise OptionError(f"Option {key!r} must be {_KINDS[kind]}{example}, not {given}.")
        # ok-script saves every default, and one need not be among its own choices.
        if value != default and (complaint := self._validate(key, value)):
            raise OptionError(f"Option {key!r} cannot be {given}: {complaint}.")
        return value

    def declared(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Checked values from outside the task, which may name only options that it declares."""
        for key in values.keys() - self._defaults.keys():
            raise OptionError(
                f"The task has no option {key!r} in its default_config. {suggest(key, self._defaults)}"
            )
        return {key: self.checked(key, value) for key, value in values.items()}

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Values as people and records may see them. An undeclared key may be a misspelt secret."""
        public_keys = self._defaults.keys() - self.secret
        return {k: v if k in public_keys or v in ("", None) else MASK for k, v in values.items()}

    def describe_unknown_keys(self) -> list[str]:
        """Return a message for each saved key that the project neither declares nor uses."""
        return [
            f"{self._file.path} has the key {key!r}, which is not an option and has no effect. "
            f"{suggest(key, map(str, self._defaults))}"
            for key in self._loaded or {}
            if self._file and key not in self._defaults
            if not (str(key).startswith("_") or is_quoted_in_project(key))
        ]

    @contextlib.contextmanager
    def overridden(self, params: Mapping[str, Any]) -> Iterator[None]:
        values = self.declared(params)
        before = {key: self[key] for key in values}
        super().update(values)
        self._for_this_run = values
        try:
            yield
        finally:
            self._for_this_run = {}
            super().update({k: old for k, old in before.items() if self.get(k) is values[k]})

    def __setitem__(self, key: str, value: Any) -> None:
        self._store({key: value})

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def update(self, *args: Any, **named: Any) -> None:
        # A task that writes back a copy of all its options does not mean to keep this run's params.
        once = self._for_this_run
        self._store(
            {k: v for k, v in dict(*args, **named).items() if k not in once or v != once[k]}
        )

    def get_default(self, key: str) -> Any:
        return self._defaults.get(key)

    def reset_to_default(self) -> None:
        self._store(copy.deepcopy(dict(self._defaults)))

    def save_file(self) -> None:
        """Save the lists and dicts, which may have been changed in place."""
        self.update({key: value for key, value in self.items() if isinstance(value, list | dict)})

    def _store(self, given: Mapping[str, Any]) -> None:
        values = {key: self.checked(key, value) for key, value in given.items()}
        if self._file:
            has_secret = any(self._is_secret(k) and v for k, v in {**self, **values}.items())
            self._file.save(values, private=has_secret)
            self._loaded = (self._loaded or {}) | copy.deepcopy(values)
        super().update(values)
        self.invalid = {key: why for key, why in self.invalid.items() if key not in values}

    def _is_secret(self, key: str) -> bool:
        return key in self.secret if key in self._defaults else is_secret_name(str(key))

    def _announce(self, key: str, value: Any) -> None:
        for text in list_option_secrets(value) if self._is_secret(key) else []:
            self._on_secret(text)
