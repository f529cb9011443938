"""The project's language, and its gettext catalogues under `i18n/`."""

import contextlib
import functools
import gettext
import locale
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from ok_protocol.settings import Settings
from ok_worker.box import Name
from ok_worker.context.options import OptionError, OptionFile

AUTO = "Auto"
_TRADITIONAL = ("zh_TW", "zh_HK", "zh_MO")


class Locale(str):
    """A locale's name, such as "zh_CN". Tasks written for Qt ask it for its `name()`."""

    def name(self) -> str:
        return str(self)


class Translations:
    """Translates a task's texts (the domain `ok`), and what OCR reads (the domain `ocr`)."""

    def __init__(self, root: Path, settings: Settings, name: str) -> None:
        self.locale = Locale(name)
        self._texts, self._readings = (_catalogue(root, domain, name) for domain in ("ok", "ocr"))
        self._simplifies = settings.ocr.auto_simplify and name in _TRADITIONAL

    def tr(self, text: str) -> str:
        # gettext keeps a catalogue's header under the empty text.
        return self._texts.gettext(text) if text and isinstance(text, str) else text

    @property
    def rewrites_readings(self) -> bool:
        return self._simplifies or isinstance(self._readings, gettext.GNUTranslations)

    def reading(self, text: str) -> str:
        """A line that was read, as tasks should see it."""
        text = _to_simplified()(text) if self._simplifies else text
        for form in filter(None, (text, text.replace(" ", ""))):
            if (translated := self._readings.gettext(form)) != form:
                return translated
        return text

    def wanted(self, name: Name) -> Name:
        """What to look for among such lines."""
        if isinstance(name, str):
            return _to_simplified()(name) if self._simplifies else name
        pattern = name.pattern and self._readings.gettext(name.pattern)
        return name if pattern == name.pattern else re.compile(pattern, name.flags)


class LanguageChoice:
    """The language that a person chose, in the file where ok-script's window keeps it."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self._root, self._configured = root, settings.locale
        self._file = OptionFile(root / settings.config_folder / "ui_config.json", root)

    @property
    def offered(self) -> list[str]:
        found = {path.parts[-3] for path in self._root.glob("i18n/*/LC_MESSAGES/*.mo")}
        return [AUTO, *sorted(found | {"en_US"})] if found else []

    @property
    def chosen(self) -> str:
        with contextlib.suppress(OptionError, KeyError, TypeError):
            return str(self._file.read()["MainWindow"]["Language"])
        return AUTO

    @property
    def in_use(self) -> str:
        chosen = self.chosen
        return (self._configured or _system_language()) if chosen == AUTO else chosen

    def choose(self, name: str) -> None:
        if name not in self.offered:
            raise OptionError(f"The project's languages are {', '.join(self.offered)}.")
        section = self._file.read().get("MainWindow", {})
        self._file.save({"MainWindow": section | {"Language": name}}, private=False)


def _system_language() -> str:
    if sys.platform == "win32":
        import ctypes

        return locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "en_US")
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        variables = os.environb  # unwatched: a caller's other LANG is no cause for a new worker
        given = (variables.get(name) for name in (b"LC_ALL", b"LC_MESSAGES", b"LANG"))
        found = re.match(rb"[a-z]{2,3}_[A-Z]{2}", next(filter(None, given), b""))
        return found[0].decode() if found else "en_US"


def _catalogue(root: Path, domain: str, name: str) -> gettext.NullTranslations:
    language = name.partition("_")[0]
    if language == "zh":  # the script matters, and not the country
        folders = [name, "zh_TW" if name in _TRADITIONAL else "zh_CN", language]
    else:
        folders = [name, language, *sorted(p.name for p in root.glob(f"i18n/{language}_*"))]
    for path in (root / "i18n" / each / "LC_MESSAGES" / f"{domain}.mo" for each in folders):
        if path.exists():
            try:
                with path.open("rb") as file:
                    return gettext.GNUTranslations(file)
            except Exception as error:  # noqa: BLE001 (gettext has no error of its own)
                raise OptionError(f"{path} did not load: {error}. Compile it again.") from None
    return gettext.NullTranslations()


@functools.cache
def _to_simplified() -> Callable[[str], str]:
    import opencc

    return functools.lru_cache(4096)(opencc.OpenCC("t2s").convert)
