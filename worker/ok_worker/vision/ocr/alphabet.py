"""What follows from an alphabet: text that a model cannot read, and `ocr(chars=...)`."""

import contextlib
import re
import unicodedata
from collections.abc import Collection

from ok_worker.box import Name
from ok_worker.vision.ocr.networks import Reading

# Each group's characters look so alike that only the alphabet can choose among them.
_LOOKALIKES = [
    "0OoD〇○",
    "1lI|i",
    "2Zz",
    "5Ss",
    "8B",
    "9gq",
    ".,。·",
    "-一–—−",
    "+十",
    "xX×",
    ":：",
]
_WORD = re.compile(r"[^\W_]+|.")
_CHARACTER_CLASS = re.compile(r"\[(?:\\.|[^\]])*\]")


def unreadable(wanted: Name, alphabet: Collection[str]) -> list[str]:
    """The characters of a string, or those that a pattern needs, which no reading can have."""
    text = wanted if isinstance(wanted, str) else _needed_by(wanted.pattern, alphabet)
    return [
        character
        for character in dict.fromkeys(unicodedata.normalize("NFC", text))
        if character.isalnum() or (isinstance(wanted, str) and not character.isspace())
        if character not in alphabet
        and not all(plain in alphabet for plain in unicodedata.normalize("NFKC", character))
    ]


def _needed_by(pattern: str, alphabet: Collection[str]) -> str:
    """A pattern without those of its character classes that something readable would match."""

    def unless_readable(found: re.Match[str]) -> str:
        with contextlib.suppress(re.error):
            return "" if re.search(found[0], "".join(alphabet)) else found[0]
        return ""

    needed = _CHARACTER_CLASS.sub(unless_readable, pattern)
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), needed)


def restricted(reading: Reading, chars: str) -> Reading:
    """A reading in these characters only.

    A lookalike becomes the allowed one, as "1O" does "10", unless it is in a word such as "Total".
    Anything else becomes a space, so that "14.1" can never pass for "141".
    """
    letters: list[str] = []
    for word in _WORD.findall(reading.text):
        swapped = [_allowed_form(character, chars) for character in word]
        letters += swapped if all(swapped) else [c if c in chars else "" for c in word]
    kept = [n for n, letter in enumerate(letters) if letter or (n and letters[n - 1])]
    kept = kept if not kept or letters[kept[-1]] else kept[:-1]
    return Reading(
        "".join(letters[n] or " " for n in kept),
        tuple(reading.centres[n] for n in kept),
        tuple(reading.scores[n] for n in kept),
    )


def _allowed_form(character: str, chars: str) -> str:
    if character in chars:
        return character
    alike = next((group for group in _LOOKALIKES if character in group), "")
    return next((other for other in alike if other in chars), "")
