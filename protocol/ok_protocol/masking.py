"""Keeping secrets, and typed text, out of what is written and returned.

Like logging, the registry is global to the process, so that every writer has it. The worker sends
each secret to the supervisor before it uses it.
"""

import base64
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from ok_protocol.escapes import Span
from ok_protocol.text_index import (
    MIN_LENGTH,
    ExactIndex,
    SimilarityIndex,
    is_plain_word,
    merge_spans,
)

MASK = "***"
TYPED = "<typed text>"
_MAX_TYPED_COUNT = 50
_MAX_BUFFER_LENGTH = 1 << 16
_OVERLAP_LENGTH = 1 << 14  # more than a secret of the greatest length, escaped
_SECRET_NAME = re.compile(
    r"pass(word|wd|phrase|code)|密码|口令|^tokens$"
    r"|(token|secret|(api|access|private|secret)[ _-]?key|令牌|密钥|(?<![a-z])(pass|pwd|pin))[\W\d_]*$",
    re.IGNORECASE,
)
_SECRET_CALL = re.compile(rb"""secret["']?\s*[(:]\s*["'](\w+)["']""")
# The keys of records and replies whose values programs parse. The runtime generates those values.
_IDENTIFIER_KEY = re.compile(
    r"(^|_)(id|path|directory|url|uri|pid|at|sha256|sources)$"
    r"|^(state|phase|operation|kind|action|file|frame|comparison|crop|image|python|version|role"
    r"|ref|task|cron|next|due|handled|outcome|content|private_display)$"
)
_USER_DATA_KEYS = ("result", "results", "params", "options", "info")


class _SecretRegistry:
    """Owns the secrets of this process, and the indices that find them."""

    def __init__(self) -> None:
        self.values: dict[str, None] = {}  # in the order of registration
        self.on_screen_values: set[str] = set()
        self.exact_index, self.similarity_index = ExactIndex(), SimilarityIndex()

    def add_value(self, value: str, *, on_screen: bool) -> None:
        lines = [line.strip() for line in value.splitlines()]
        texts = {value, *(line for line in lines if len(line) >= MIN_LENGTH)}
        if value not in self.values:
            for text in texts:
                self.exact_index.add_text(text, match_fragments=True)
            for text in _list_encodings(value):
                self.exact_index.add_text(text)
            self.values[value] = None
        if on_screen and value not in self.on_screen_values:
            for text in texts:
                self.similarity_index.add_text(text)
            self.on_screen_values.add(value)


class _TypedRegistry:
    """Owns the texts that were typed last. Any of them may be a password."""

    def __init__(self) -> None:
        self.texts: dict[str, bool] = {}  # whether each was typed into a password field
        self._indices: tuple[ExactIndex, SimilarityIndex] | None = None

    def replace_texts(self, texts: dict[str, bool]) -> None:
        self.texts, self._indices = dict(list(texts.items())[-_MAX_TYPED_COUNT:]), None

    def get_indices(self) -> tuple[ExactIndex, SimilarityIndex]:
        if not (indices := self._indices):
            indices = ExactIndex(), SimilarityIndex()
            for text in self.texts:
                for index in indices:
                    index.add_text(text)
            self._indices = indices
        return indices


_secrets, _typed = _SecretRegistry(), _TypedRegistry()


def add_secret(value: str, *, on_screen: bool = True) -> None:
    """Mask `value` from now on. Images are searched for it only if it may be `on_screen`."""
    if value:
        _secrets.add_value(value, on_screen=on_screen)


def is_known_secret(value: str, *, on_screen: bool = False) -> bool:
    return value in (_secrets.on_screen_values if on_screen else _secrets.values)


def list_secrets() -> list[str]:
    """Return every secret, in the order of registration."""
    return list(_secrets.values)


def count_secrets(*, on_screen: bool = False) -> int:
    return len(_secrets.on_screen_values if on_screen else _secrets.values)


def list_option_secrets(option: object) -> list[str]:
    """Return the texts to mask for a secret option. A very short one would mask other data too."""
    if isinstance(option, dict):
        named = [value for key, value in option.items() if is_secret_name(str(key))]
        return list_option_secrets(named or list(option.values()))
    if isinstance(option, list | tuple):
        return [text for item in option for text in list_option_secrets(item)]
    is_text = isinstance(option, str | int | float) and not isinstance(option, bool)
    return [str(option)] if is_text and len(str(option)) >= MIN_LENGTH else []


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def find_secret_names(source: bytes) -> set[str]:
    """Return the names in `secret("NAME")` calls, and in config keys such as `urls_secret`."""
    return {name.decode() for name in _SECRET_CALL.findall(source)}


def add_typed(text: str, *, is_password: bool = False) -> None:
    texts = dict(_typed.texts)
    for part in map(str.strip, re.split("[\n\t]", text)):
        if len(part) >= MIN_LENGTH:
            texts[part] = texts.pop(part, False) or is_password
    _typed.replace_texts(texts)


def unmask_typed(label: str) -> None:
    """Stop masking typed text that is part of `label`: a task expects to see no password."""
    texts = _typed.texts
    remaining = {
        text: is_password
        for text, is_password in texts.items()
        if is_password or text.lower() not in label.lower()
    }
    if len(remaining) < len(texts):
        _typed.replace_texts(remaining)


def mask(text: str) -> str:
    """Return `text` without any secret."""
    if not _secrets.values:
        return text
    return _replace_spans(text, _secrets.exact_index.find_spans(text), MASK)


def mask_evidence(text: str) -> str:
    """Return an error or a step without any secret, and without typed text, which may be one."""
    text = mask(text)
    if not _typed.texts:
        return text
    spans = _typed.get_indices()[0].find_spans(text)
    return _replace_spans(text, [s for s in spans if not _is_inside_word(text, *s)], TYPED)


def mask_values(value: Any) -> Any:
    """Return a user's JSON values without any secret, in keys and numbers too."""
    if not _secrets.values:
        return value
    if isinstance(value, dict):
        return {mask(key): mask_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(mask_values, value))
    if isinstance(value, int | float) and str(value) in _secrets.values:
        return MASK
    return mask(value) if isinstance(value, str) else value


def mask_params(params: Mapping[str, Any], public_keys: Collection[str]) -> dict[str, Any]:
    """Return a task's `params` with only the values that are known not to be secret."""
    return {k: v if k in public_keys or isinstance(v, bool) else MASK for k, v in params.items()}


def mask_document(document: Any) -> Any:
    """Return a record, a reply or a trace line without any secret. Its structure stays valid."""
    if not _secrets.values:
        return document
    if isinstance(document, dict):
        return {key: _choose_masker(key)(item) for key, item in document.items()}
    if isinstance(document, list | tuple):
        return list(map(mask_document, document))
    return mask(document) if isinstance(document, str) else document


def find_secret_spans(line: str) -> list[Span]:
    """Return where a line that OCR read has a secret, even one that is misread or clipped."""
    if not _secrets.values:
        return []
    indices = _secrets.exact_index, _secrets.similarity_index
    return merge_spans(span for index in indices for span in index.find_spans(line))


def mask_line(line: str) -> str:
    """`mask` for a line that OCR read."""
    return _replace_spans(line, find_secret_spans(line), MASK)


def mask_reading(line: str) -> str:
    """`mask_evidence` for a line that OCR read. It says so if that only resembles a secret."""
    masked = mask_line(line)
    line = masked if masked == mask(line) else f"{masked} (inexact)"
    if not _typed.texts:
        return line
    spans = [span for index in _typed.get_indices() for span in index.find_spans(line)]
    return _replace_spans(line, spans, TYPED)


class StreamMasker:
    """Masks bytes that arrive in chunks. While there are secrets, it buffers the last line."""

    def __init__(self) -> None:
        self._buffer = b""

    def feed(self, data: bytes) -> bytes:
        data, self._buffer = self._buffer + data, b""
        if not _secrets.values:
            return data
        text = data.decode(errors="surrogateescape")
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        if len(text) - end > _MAX_BUFFER_LENGTH:
            end = len(text) - _OVERLAP_LENGTH
        spans = merge_spans(_secrets.exact_index.find_spans(text)) if end else []
        end = next((stop for start, stop in spans if start < end < stop), end)
        self._buffer = text[end:].encode(errors="surrogateescape")
        masked = _replace_spans(text[:end], [span for span in spans if span[0] < end], MASK)
        return masked.encode(errors="surrogateescape")

    def finish(self) -> bytes:
        text, self._buffer = self._buffer.decode(errors="surrogateescape"), b""
        return mask(text).encode(errors="surrogateescape")


def _choose_masker(key: str) -> Callable[[Any], Any]:
    if key in _USER_DATA_KEYS:
        return _mask_user_data
    return (lambda value: value) if _IDENTIFIER_KEY.search(key) else mask_document


def _mask_user_data(value: Any) -> Any:
    """`mask_values`, except for the path in the summary of a result that was saved to a file."""
    is_summary = isinstance(value, dict) and value.keys() == {"truncated", "bytes", "start", "path"}
    return mask_document(value) if is_summary else mask_values(value)


def _list_encodings(value: str) -> set[str]:
    """Return `value` in other cases, in hexadecimal, and in Base64 at each alignment."""
    data = value.encode(errors="replace")
    if len(data) < 8:  # a shorter encoding would also match other data
        return set()
    encodings = {data.hex()} if value.isalpha() else {data.hex(), value.upper(), value.lower()}
    for padding in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            # Only the characters that do not depend on the neighbouring bytes.
            start, end = (padding * 8 + 5) // 6, (padding + len(data)) * 8 // 6
            encodings.add(encode(bytes(padding) + data)[start:end].decode())
    return encodings


def _is_inside_word(text: str, start: int, end: int) -> bool:
    neighbours = text[start - 1 : start] + text[end : end + 1]
    return is_plain_word(text[start:end]) and any(c.isascii() and c.isalpha() for c in neighbours)


def _replace_spans(text: str, spans: Iterable[Span], replacement: str) -> str:
    parts, position = [], 0
    for start, end in merge_spans(spans):
        parts += [text[position:start], replacement]
        position = end
    return "".join(parts) + text[position:]
