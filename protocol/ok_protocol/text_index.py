"""Finding any of many texts in another. Neither adding nor searching slows down as they grow."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ok_protocol.escapes import Span, iterate_layers

MIN_LENGTH = 4  # a shorter text is found only as a whole word
_FRAGMENT_LENGTH = 8  # the shortest start or end of a text that counts as that text, truncated
_PLAIN_WORD_LENGTH = 12  # a shorter run of letters is likely to be an ordinary word
_INNER_FRAGMENT_LENGTH = 16  # a fragment this long counts wherever it is
_CANDIDATE_COUNT = 5
_MAX_SIMILAR_LENGTH = 1200
_SHORT_WORD = re.compile(rf"(?<![\w.:-])(?=(\S{{1,{MIN_LENGTH - 1}}}))")
# Ordinary text shares these with a URL or an email address.
_PUBLIC_PART = re.compile(
    r"^[\w.-]+@[\w-]+(?:\.[\w-]+)+$|^\w+://|(?:(?<=//)|(?<=@))(?:localhost|(?:[\w-]+\.)+[\w-]+)(?::\d+)?"
)


class ExactIndex:
    """Finds texts as they are, escaped any number of times, or truncated."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._short_texts: set[str] = set()
        self._lengths_by_prefix = dict[str, frozenset[int]]()
        self._anchors: set[str] = set()  # substrings of MIN_LENGTH, which make the scan sparse
        self._fragments: set[str] = set()
        self._first_fragments: set[str] = set()
        self._last_fragments: set[str] = set()
        self._stride = _FRAGMENT_LENGTH - MIN_LENGTH + 1

    def add_text(self, text: str, *, match_fragments: bool = False) -> None:
        if len(text) < MIN_LENGTH:
            self._short_texts.add(text)
            return
        for layer in iterate_layers(text):
            if len(form := _normalise_spaces(layer.text)) < MIN_LENGTH:
                break
            self._texts.add(form)
            lengths = self._lengths_by_prefix.get(prefix := form[:MIN_LENGTH], frozenset())
            self._lengths_by_prefix[prefix] = lengths | {len(form)}
            self._anchors.update(_list_substrings(form[:_FRAGMENT_LENGTH], MIN_LENGTH))
            self._stride = min(self._stride, len(form) - MIN_LENGTH + 1)
            for part in _PUBLIC_PART.split(form) if match_fragments else []:
                self._anchors.update(_list_substrings(part, MIN_LENGTH))
                self._fragments.update(_list_substrings(part, _FRAGMENT_LENGTH))
                self._first_fragments.add(part[:_FRAGMENT_LENGTH])
                self._last_fragments.add(part[-_FRAGMENT_LENGTH:])

    def find_spans(self, text: str) -> list[Span]:
        """Return the spans of `text` that hold an indexed text. They may overlap."""
        return [
            layer.map_to_original(*span)
            for layer in iterate_layers(text)
            for span in (*self._scan_text(layer.text), *self._find_short_words(layer.text))
        ]

    def _scan_text(self, text: str) -> Iterator[Span]:
        text, stride, anchors = _normalise_spaces(text), self._stride, self._anchors
        hits = [n for n in range(0, len(text), stride) if text[n : n + MIN_LENGTH] in anchors]
        runs: list[Span] = []
        for start in (n for hit in hits for n in range(max(hit - stride + 1, 0), hit + 1)):
            for length in self._lengths_by_prefix.get(text[start : start + MIN_LENGTH], ()):
                if start + length <= len(text) and text[start : start + length] in self._texts:
                    yield start, start + length
            if text[start : (end := start + _FRAGMENT_LENGTH)] in self._fragments:
                continues_run = runs and runs[-1][1] == end - 1
                runs.append((runs.pop()[0] if continues_run else start, end))
        yield from (run for run in runs if self._is_truncated_text(text, *run))

    def _is_truncated_text(self, text: str, start: int, end: int) -> bool:
        fragment = text[start:end]
        if len(fragment) >= _INNER_FRAGMENT_LENGTH:
            return True
        is_head = fragment[:_FRAGMENT_LENGTH] in self._first_fragments
        is_tail = fragment[-_FRAGMENT_LENGTH:] in self._last_fragments
        if len(fragment) >= _PLAIN_WORD_LENGTH:
            return is_head or is_tail
        return not is_plain_word(fragment.strip(" .,:/_-")) and (
            (is_head and not text[end : end + 1].isalnum())
            or (is_tail and not text[start - 1 : start].isalnum())
        )

    def _find_short_words(self, text: str) -> Iterator[Span]:
        for match in _SHORT_WORD.finditer(text) if self._short_texts else []:
            for end in range(match.start(1) + 1, match.end(1) + 1):
                following = text[end : end + 1]
                is_whole_word = not (following.isalnum() or following == "_")
                if is_whole_word and text[match.start(1) : end] in self._short_texts:
                    yield match.start(1), end


class SimilarityIndex:
    """Finds texts in a line that OCR has read, even if misread or clipped by their field."""

    def __init__(self) -> None:
        self._texts_by_trigram = defaultdict[str, list[str]](list)

    def add_text(self, text: str) -> None:
        if len(folded := _fold_text(text[:_MAX_SIMILAR_LENGTH])) >= MIN_LENGTH:
            for trigram in set(_list_substrings(folded, 3)):
                self._texts_by_trigram[trigram].append(folded)

    def find_spans(self, line: str) -> list[Span]:
        if len(line) > _MAX_SIMILAR_LENGTH:  # no screen has such a line, and the cost is quadratic
            return []
        indices = [index for index, character in enumerate(line) if not character.isspace()]
        folded, votes = _fold_text(line), Counter[str]()
        for trigram in set(_list_substrings(folded, 3)):
            votes.update(self._texts_by_trigram.get(trigram, ()))
        spans = []
        for text, _ in votes.most_common(_CANDIDATE_COUNT):
            remainder = folded
            while span := _find_similar_span(remainder, text):
                start, end = span
                spans.append((indices[start], indices[end - 1] + 1))
                remainder = remainder[:start] + " " * (end - start) + remainder[end:]
        return spans


def is_plain_word(text: str) -> bool:
    is_cased_normally = text.islower() or text.istitle() or text.isupper()
    return text.isalpha() and is_cased_normally and len(text) < _PLAIN_WORD_LENGTH


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Return `spans` in order, with those that overlap joined."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _find_similar_span(line: str, text: str) -> Span | None:
    """Align `text` with `line` at their longest common block, and compare them there."""
    anchor = difflib.SequenceMatcher(None, line, text, autojunk=False).find_longest_match()
    start = max(anchor.a - anchor.b, 0)
    end = min(anchor.a - anchor.b + len(text), len(line))
    offset = max(start - 2, 0)  # OCR may have added or dropped characters
    matcher = difflib.SequenceMatcher(None, line[offset : end + 2], text, autojunk=False)
    blocks = [block for block in matcher.get_matching_blocks() if block.size > 1]
    shared_count = sum(block.size for block in blocks)
    is_whole = shared_count >= max(0.7 * len(text), MIN_LENGTH)
    is_clipped = shared_count >= max(0.85 * len(line), 6)
    if not (is_whole or is_clipped):
        return None
    return min(start, offset + blocks[0].a), max(end, offset + blocks[-1].a + blocks[-1].size)


def _list_substrings(text: str, length: int) -> list[str]:
    return [text[index : index + length] for index in range(len(text) - length + 1)]


def _normalise_spaces(text: str) -> str:
    return text.replace("+", " ")  # as a query string writes them


def _fold_text(text: str) -> str:
    """Lower the case and remove whitespace, keeping one character for each of the others."""
    return "".join(character.lower()[0] for character in text if not character.isspace())
