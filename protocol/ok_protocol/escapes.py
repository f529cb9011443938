"""Undoing the escapes of URLs, HTML, JSON, CSV, shells and Python's `repr`, layer by layer."""

import bisect
import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

Span = tuple[int, int]  # start and end index

_MAX_LAYERS = 6
_ESCAPE = re.compile(
    r"(?P<bytes>(?:%[0-9a-fA-F]{2})+|(?:\\x[0-9a-fA-F]{2})+)"
    r"|(?P<utf16>(?:\\u[0-9a-fA-F]{4})+)"
    r"|\\U(?P<code_point>000[0-9a-f]{5})"
    r"|\\(?P<character>[nrt\W])"
    r"|(?P<entity>&#?\w{1,10};)"
    r"""|""|'"'"'"""
)
_CONTROL_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True)
class Layer:
    """A text after some rounds of unescaping, and the mapping back to the original's indices."""

    text: str
    parent: Layer | None = None
    decoded_spans: tuple[Span, ...] = ()  # in `text`, one for each escape
    escape_spans: tuple[Span, ...] = ()  # in the parent's text

    def map_to_original(self, start: int, end: int) -> Span:
        if not self.parent:
            return start, end
        return self.parent.map_to_original(self._map_index(start)[0], self._map_index(end - 1)[1])

    def _map_index(self, index: int) -> Span:
        """Return the span of the parent's text that the character at `index` came from."""
        count = bisect.bisect_right(self.decoded_spans, index, key=lambda span: span[0])
        if count:
            decoded_end, escape_span = (
                self.decoded_spans[count - 1][1],
                self.escape_spans[count - 1],
            )
            if index < decoded_end:
                return escape_span
            index += escape_span[1] - decoded_end
        return index, index + 1


def iterate_layers(text: str) -> Iterator[Layer]:
    """Yield `text`, then each result of unescaping it once more, until nothing changes."""
    layer = Layer(text)
    for _ in range(_MAX_LAYERS):
        yield layer
        decoded_spans, escape_spans, parts = [], [], []
        position = length = 0
        for match in _ESCAPE.finditer(layer.text):
            if (decoded := _decode_escape(match)) and decoded != match[0]:
                parts += [layer.text[position : match.start()], decoded]
                length += match.start() - position + len(decoded)
                decoded_spans.append((length - len(decoded), length))
                escape_spans.append(match.span())
                position = match.end()
        if not parts:
            return
        decoded = "".join(parts) + layer.text[position:]
        layer = Layer(decoded, layer, tuple(decoded_spans), tuple(escape_spans))


def _decode_escape(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "bytes":
            data = bytes.fromhex(match[0].replace("%", "").replace("\\x", ""))
            try:
                return data.decode()
            except UnicodeDecodeError:  # `ascii()` writes code points below 256 like bytes
                return data.decode("latin-1")
        case "utf16":
            return bytes.fromhex(match[0].replace("\\u", "")).decode("utf-16-be", "surrogatepass")
        case "code_point":
            return chr(int(match["code_point"], 16))
        case "character":
            return _CONTROL_CHARACTERS.get(match["character"], match["character"])
        case "entity":
            return html.unescape(match[0])
    return match[0][0]
