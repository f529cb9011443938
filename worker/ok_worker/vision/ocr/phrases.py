"""Finding a phrase among lines that were read."""

import difflib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from ok_worker.box import Box, Name, get_bounding_box, sort_boxes
from ok_worker.vision.ocr.labels import is_wide

_ALIKE = str.maketrans("‘’“”–—−・•", "''\"\"---··")
_LOOKALIKES = str.maketrans("01i", "oll")
_LONGEST_PASSAGE = 6
_BEFORE_BORDER = re.compile(r"([^\[|]+?) ?[\[|]")
_TRAILING = re.compile(r"(?<=.)(:|\.{2,}|⋯+)$")  # an ellipsis is three dots by now


class Extent(Enum):
    """How much of a line a string must be. Each takes in those before it."""

    LINE = auto()  # all of it, as in ok-script
    LABEL = auto()  # all but an icon, or a trailing colon or ellipsis
    WORDS = auto()
    PART = auto()  # even part of a word, though never of a number


@dataclass(frozen=True)
class Text:
    """A line in a frame. Its box is named with its text."""

    box: Box
    centres: Sequence[float] = ()  # of each character, unless the text was corrected
    stretch: float = 1  # from those, which count from the box's left edge, to the frame's pixels
    part_of: str | None = None  # the label that it is in, if the region's edge cut that

    @property
    def text(self) -> str:
        return self.box.name or ""


def in_reading_order(lines: Sequence[Text]) -> list[Text]:
    """Boxes of text are taller than their letters, so rows go by centres and not by overlap."""
    rows: list[list[Text]] = []
    for line in sorted(lines, key=lambda line: line.box.center()[1]):
        first = rows[-1][0].box if rows else None
        if first and line.box.center()[1] - first.center()[1] <= 0.4 * min(
            first.height, line.box.height
        ):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda line: line.box.x)]


def corrected(line: Text, text: str) -> Text:
    if text == line.text:
        return line
    centres = line.centres if len(text) == len(line.text) else ()
    return replace(line, box=line.box.copy(name=text), centres=centres)


def matches(
    lines: Sequence[Text], wanted: Sequence[Name], extent: Extent, *, any_case: bool
) -> list[Box]:
    """The closest kind of match that there is: labels before parts, and the same case first."""
    return next(filter(None, _by_closeness(lines, wanted, extent, any_case)), [])


def _by_closeness(
    lines: Sequence[Text], wanted: Sequence[Name], extent: Extent, any_case: bool
) -> Iterator[list[Box]]:
    phrases = [name for name in wanted if isinstance(name, str)]
    patterns = [name for name in wanted if not isinstance(name, str)]
    form = _squashed if extent is Extent.LINE else _bare
    whole = [line for line in lines if extent is Extent.LINE or _is_whole(line)] * bool(phrases)
    forms = {form(phrase) for phrase in phrases}
    equal = [line for line in whole if form(line.text) in forms]
    yield [
        line.box for line in lines if line in equal or any(p.search(line.text) for p in patterns)
    ]
    if any_case:
        forms = {each.casefold() for each in forms}
        yield [
            line.box
            for line in whole
            if form(line.text).casefold() in forms and not _ends_a_sentence(line, lines)
        ]
    if extent is not Extent.LINE:
        fold = str.casefold if any_case else str
        labels = filter(None, map(_remove_field_border, whole))
        yield [box for box in labels if fold(form(box.name or "")) in forms]
    for in_words in {Extent.WORDS: [False], Extent.PART: [False, True]}.get(extent, []):
        for flags in [re.NOFLAG, re.IGNORECASE][: 1 + (any_case and not in_words)]:
            parts = [re.compile(re.escape(_bare(phrase)), flags) for phrase in phrases]
            yield sort_boxes(b for line in lines for p in parts for b in _within(line, p, in_words))


def _remove_field_border(line: Text) -> Box | None:
    """Return the label in `line`, if OCR has read the left border of its field as a character."""
    if not (match := _BEFORE_BORDER.fullmatch(line.text)):
        return None
    return next(iter(_within(line, re.compile(re.escape(_squashed(match[1]))), True)), None)


def keep_alphanumeric(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()


def fold_lookalikes(text: str) -> str:
    """Remove the distinctions that OCR does not make reliably."""
    return keep_alphanumeric(unicodedata.normalize("NFKD", text)).translate(_LOOKALIKES)


def nearest(lines: Sequence[Text], wanted: Sequence[Name]) -> list[Box]:
    """The lines that are most like what was wanted, the likest first."""
    targets = [(name if isinstance(name, str) else name.pattern).lower() for name in wanted]

    def likeness(line: Text) -> float:
        ratios = (difflib.SequenceMatcher(None, t, line.text.lower()).ratio() for t in targets)
        said = line.text.lower()  # whole words in common count for more than scattered letters
        return max(ratios, default=0) + 0.2 * any({*said.split()} & {*t.split()} for t in targets)

    return [line.box for line in sorted(lines, key=likeness, reverse=True)[:3]]


def passages(lines: Sequence[Text]) -> list[Text]:
    """Lines joined to the next on their row, or to the one that they may wrap onto."""
    joined = []
    for line in lines:
        chain = [line]
        while len(chain) < _LONGEST_PASSAGE and (following := _following(chain, lines)):
            chain.append(following)
        if len(chain) > 1:
            text = " ".join(each.text for each in chain)
            joined.append(Text(get_bounding_box([each.box for each in chain]).copy(name=text)))
    return joined


def _following(chain: Sequence[Text], lines: Sequence[Text]) -> Text | None:
    last = chain[-1].box
    for line in lines:
        box = line.box
        on_row = abs(box.center()[1] - last.center()[1]) < last.height / 2
        if (
            line not in chain
            and on_row
            and -last.height < box.x - last.x - last.width < 4 * last.height
        ):
            return line
    return next((line for line in lines if _wraps(last, line.box)), None)


def _wraps(upper: Box, lower: Box) -> bool:
    step = lower.center()[1] - upper.center()[1]
    overlap = lower.x < upper.x + upper.width and upper.x < lower.x + lower.width
    return overlap and 0.5 * upper.height < step < 1.6 * upper.height


def _ends_a_sentence(line: Text, lines: Sequence[Text]) -> bool:
    """As "saved" does under "Your changes were not"."""
    return line.text[:1].islower() and any(
        " " in above.text and above.text[-1].isalpha() and _wraps(above.box, line.box)
        for above in lines
    )


def _is_whole(line: Text) -> bool:
    """A region that cuts "Not saved" does not make it "saved". One may cut off a caption, though."""
    if line.part_of is None:
        return True
    return _bare(line.text) in map(_bare, [line.part_of, *_squashed(line.part_of).split(":")])


def _bare(text: str) -> str:
    """A label less its ornaments: a symbol at either end, and a trailing colon or ellipsis."""
    squashed = _squashed(text)
    icons = "".join(c for c in squashed if is_icon(c))
    return _TRAILING.sub("", squashed.strip(icons)) or squashed


def is_icon(character: str) -> bool:
    return character in "·›‹×" or (character > "←" and unicodedata.category(character) == "So")


def _squashed(text: str) -> str:
    return _squash(text)[0]


def _squash(text: str) -> tuple[str, list[int]]:
    """Text without what OCR gets wrong most, spaces and widths; and each character's origin."""
    pairs = [
        (plain, index)
        for index, character in enumerate(unicodedata.normalize("NFC", text))
        for plain in unicodedata.normalize("NFKC", character).translate(_ALIKE)
        if not plain.isspace()
    ]
    return "".join(plain for plain, _ in pairs), [index for _, index in pairs]


def _within(line: Text, pattern: re.Pattern[str], in_words: bool) -> list[Box]:
    squashed, origins = _squash(line.text)
    boxes = []
    for match in pattern.finditer(squashed):
        first, last = origins[match.start()], origins[match.end() - 1]
        cuts = (
            (line.text[:first], line.text[first:]),
            (line.text[: last + 1], line.text[last + 1 :]),
        )
        if any(_in_number(*cut) or (_in_word(*cut) and not in_words) for cut in cuts):
            continue
        box = line.box
        if len(centres := line.centres) > 1:
            half = (centres[-1] - centres[0]) / (len(centres) - 1) / 2 + 1
            left, width = centres[first] - half, centres[last] - centres[first] + 2 * half
            part = box.copy(left * line.stretch, 0, width * line.stretch - box.width)
            box = part.intersection(box) or box
        boxes.append(box.copy(name=line.text[first : last + 1]))
    return boxes


def _in_number(before: str, after: str) -> bool:
    signed = before.endswith("-") and after[:1].isdigit()
    return signed or bool(re.search(r"\d[.,:]?$", before) and re.match(r"[.,:]?\d", after))


def _in_word(before: str, after: str) -> bool:
    """Chinese has no gaps between its words, so a cut there splits none."""
    return all(c.isalnum() and not is_wide(c) for c in (before[-1:], after[:1]))
