"""Finding and reading a project's config."""

import importlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ok_protocol import given_config
from ok_protocol.errors import Code, Refusal
from ok_protocol.settings import NO_EFFECT, Settings, parse_config
from ok_protocol.text import suggest
from ok_worker.loading.failures import format_traceback

log = logging.getLogger("ok")

_DEFAULTS = {"src/config.py": "src.config:config", "config.py": "config:config"}


def default_reference(root: Path) -> str | None:
    return next(
        (reference for file, reference in _DEFAULTS.items() if (root / file).exists()), None
    )


def require_still_there(root: Path, reference: str) -> None:
    """Without its config a project would aim at the whole screen, so one that had it refuses."""
    file = next(file for file, each in _DEFAULTS.items() if each == reference)
    if not (root / file).exists():
        raise Refusal(
            Code.NO_CONFIG,
            f"{root / file} is gone, so nothing says which window is the target. Put it back. "
            "If you removed it on purpose, run `ok stop` and start again.",
        )


def read_config(root: Path, reference: str | None) -> Mapping[str, Any]:
    """The dict that `module:attribute` names. The project's folder must be on `sys.path`."""
    if reference is None:
        return {}
    if reference == given_config.REFERENCE:
        try:
            return given_config.unpack(root)
        except Exception as error:  # noqa: BLE001 (it imports project code)
            raise Refusal(
                Code.BAD_CONFIG, f"The config did not load. Fix:\n{format_traceback(error)}"
            ) from None
    module_name, _, attribute = reference.partition(":")
    attribute = attribute or "config"
    missing = Refusal(
        Code.NO_CONFIG,
        f"There is no module {module_name!r} in {root}. Give --config as module:attribute, "
        "such as src.config:config, and run from the project's folder.",
    )
    if not all(part.isidentifier() for part in module_name.split(".")):
        raise missing
    try:
        module = importlib.import_module(module_name)
    except BaseException as error:  # noqa: BLE001 (project code may raise anything)
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(
            f"{error.name}."
        ):
            raise missing from None
        raise Refusal(
            Code.BAD_CONFIG,
            f"The config {reference} did not import. Fix:\n{format_traceback(error)}",
        ) from None
    config = getattr(module, attribute, None)
    if not isinstance(config, Mapping):
        dicts = [k for k, v in vars(module).items() if isinstance(v, dict) and k[0] != "_"]
        raise Refusal(
            Code.BAD_CONFIG,
            f"{module_name} has no dict named {attribute!r}. {suggest(attribute, dicts)}",
        )
    return config


def settings_of(config: Mapping[str, Any]) -> Settings:
    settings, unused = parse_config(config)
    if unknown := [key for key in unused if not NO_EFFECT.fullmatch(key)]:
        log.info("These config keys mean nothing to ok-runtime: %s", ", ".join(unknown))
    return settings
