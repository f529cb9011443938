"""Lookups of features and text in the context's frames, each of which can also be waited for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ok_protocol.masking import find_secret_spans, mask_reading
from ok_protocol.trace import StepDetails
from ok_worker.box import Box, Guess, Image, Name, whole
from ok_worker.context.source_code import at_line
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import ExpectationFailed, Miss
from ok_worker.locators.geometry import AnchoredRegion, Where, filter_nearest, is_in_region
from ok_worker.locators.waits import Condition
from ok_worker.vision.features import misses
from ok_worker.vision.features.search import Finder, Search
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import bgr, grey, resized
from ok_worker.vision.ocr import alphabet, phrases
from ok_worker.vision.ocr.layout import Line
from ok_worker.vision.ocr.phrases import Extent, Text
from ok_worker.vision.ocr.reader import with_context
from ok_worker.vision.ocr.secret_regions import locate_secrets


def quoted(box: Box) -> str:
    """What was read or found, and where, for a message."""
    return f'"{mask_reading(box.name or "")}" at {box.bbox}'


def require_one(*targets: object) -> None:
    """Raise if a box, or a coordinate of one, is only one of several matches."""
    for target in targets:
        if isinstance(target, Box | Guess) and (matches := target.candidates):
            names = dict.fromkeys(f'"{mask_reading(box.name or "")}"' for box in matches)
            bounds = [*(str(box.bbox) for box in matches[:4]), *(["..."] if matches[4:] else [])]
            raise ExpectationFailed(
                f"{' or '.join(names)} is in {len(matches)} places ({', '.join(bounds)}), so "
                "nothing was sent. Choose one with box=[x, y, width, height].",
                f"one {' or '.join(names)}",
                Miss(
                    [f"candidate: {quoted(box)}" for box in matches[:10]],
                    None,
                    matches,
                    "candidate",
                ),
            )


def any_of(names: Sequence[Name]) -> str:
    """What is looked for, for a message."""
    return " or ".join(f'"{n}"' if isinstance(n, str) else f"matching {n.pattern!r}" for n in names)


class Lookup(Condition[list[Box]]):
    """Finds boxes in a frame: the current one, or a picture that the task has given."""

    on_screen = True
    failure = "did not appear"

    def __init__(
        self, context: TaskContext, what: str, where: Where, given: Image | None = None
    ) -> None:
        super().__init__(what, lambda: self.find(self.frame()))
        self.context, self._where = context, where
        self._given = None if given is None else context.frames.frame_of(bgr(given))
        self.on_screen = given is None

    def frame(self) -> Frame:
        return self._given or self.context.frames.current

    def find(self, frame: Frame) -> list[Box]:
        raise NotImplementedError

    def list_landmarks(self, frame: Frame, match: Box) -> list[Box]:
        """Return what identifies `match` in pixels: itself or its label, and then its anchors."""
        region = self._where(frame)
        return [match, *(region.anchors if isinstance(region, AnchoredRegion) else ())]

    def doubt(self, frame: Frame) -> Miss | None:
        """Why finding nothing in this frame does not show that nothing is there."""
        return None

    def once(self) -> list[Box]:
        """Look now, as a step of its own."""
        context = self.context
        context.check()
        began, frame = context.clock.now(), self.frame()
        found = self.find(frame)
        if not context.activity.waits_open:
            region = self.region(frame)
            context.record(
                "find",
                self.what,
                frame=frame if frame is context.frames.latest else None,
                began=began,
                boxes=found,
                **(
                    self.details(found)
                    | {"ok": bool(found), "region": region.bbox if region else None}
                ),
            )
        return found


class FeatureLookup(Lookup):
    """Finds features by their templates."""

    def __init__(
        self, context: TaskContext, search: Search, where: Where, given: Image | None = None
    ) -> None:
        super().__init__(context, str(search), where, given)
        self._search = search
        self._last: tuple[Frame, Finder] | None = None

    def _finder(self, frame: Frame) -> Finder:
        if not self._last or self._last[0] is not frame:
            box = self._where(frame)
            search = replace(self._search, box=box) if box else self._search
            if isinstance(box, AnchoredRegion):  # the best match may not be the nearest
                search = replace(search, limit=0)
            self._last = frame, Finder(self.context.features, frame, search, self.context.rescaling)
        return self._last[1]

    def find(self, frame: Frame) -> list[Box]:
        return filter_nearest(self._where(frame), self._finder(frame).find())

    def region(self, frame: Frame) -> Box:
        return self._finder(frame).region

    def watched(self, frame: Frame) -> Box | None:
        moves = self._finder(frame).may_be_rescaled and not self._where(frame)
        return (
            None
            if moves or isinstance(self._where(frame), AnchoredRegion)
            else self._where(frame) or self.region(frame)
        )

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        return misses.explain(self._finder(frame), thorough=thorough)

    def doubt(self, frame: Frame) -> Miss | None:
        return misses.doubt(self._finder(frame), self.context.device.pointer())

    def details(self, result: list[Box] | None) -> StepDetails:
        if not (result and self._last):
            return {}
        best = max(result, key=lambda box: box.confidence)
        score, needed = best.confidence, self._last[1].needed(best)
        if score - needed < 0.25 * (1 - needed):
            self.context.note(
                f"Narrow pass{at_line()}: {self.what} scored {score:.3f} and needs {needed:.3f}."
            )
        return {"needed": needed}


_STATES = set("☐☑☒✓✔✗✘○●◉◯□■")


@dataclass(frozen=True)
class TextQuery:
    """What to read, and how."""

    wanted: Sequence[Name] = ()
    extent: Extent = Extent.LINE
    any_case: bool = False
    threshold: float = 0
    target_height: int = 0
    grey: bool = False
    frame_processor: Callable[[Image], Image] | None = None
    chars: str | None = None

    def __post_init__(self) -> None:
        if self.chars is not None and not self.chars.strip():
            raise ValueError('chars is the characters to allow, such as "0123456789".')
        if any(isinstance(name, str) and not name.strip() for name in self.wanted):
            raise ValueError("The text to look for is empty.")

    def __str__(self) -> str:
        return f"text {any_of(self.wanted)}".strip()


def unreadable(context: TaskContext, text: Name) -> list[str]:
    """The characters of a text that OCR cannot give."""
    fixed = "".join(context.text_fixes.values())
    return [c for c in alphabet.unreadable(text, context.reader.alphabet) if c not in fixed]


class TextLookup(Lookup):
    """Finds text by OCR, and explains a miss by the nearest text."""

    is_costly = True

    def __init__(
        self, context: TaskContext, query: TextQuery, where: Where, given: Image | None = None
    ) -> None:
        super().__init__(context, str(query), where, given)
        wanted = list(map(context.app.language.wanted, query.wanted))
        self._query = replace(query, wanted=wanted)
        # Such a list has one text in several languages, of which the screen shows one.
        readable = query.extent is Extent.LINE and not all(unreadable(context, n) for n in wanted)
        for name in [] if readable else wanted:
            if query.extent is not Extent.LINE and isinstance(name, str) and _STATES & set(name):
                raise ValueError(
                    f"OCR cannot tell the state of a tick or a radio button, as in {name!r}. "
                    "Look for the words alone, and ask is_checked for the state."
                )
            if lacking := unreadable(context, name):
                raise ValueError(
                    f"The OCR model cannot read {', '.join(map(repr, lacking[:12]))}, so it cannot "
                    f"tell whether {self.what} is there. Set ocr.recognition_model in the config "
                    "to a model for that script, or find the text with a template."
                )

    @property
    def _needed(self) -> float:
        return self._query.threshold or self.context.settings.ocr.default_threshold

    def region(self, frame: Frame) -> Box:
        asked = self._where(frame) or whole(frame.pixels)
        if not (region := whole(frame.pixels).intersection(asked)):
            raise ValueError(
                f"The region {asked.bbox} is outside the frame, {whole(frame.pixels).bbox}."
            )
        return region

    def watched(self, frame: Frame) -> Box:
        if isinstance(self._where(frame), AnchoredRegion):  # its anchor may move
            return whole(frame.pixels)
        return with_context(self.region(frame), whole(frame.pixels))

    def lines(self, frame: Frame) -> list[Text]:
        return self._texts(frame, self._read(frame))

    def _texts(self, frame: Frame, read_lines: list[tuple[Line, float]]) -> list[Text]:
        lines = []
        secret_boxes = locate_secrets(line for line, stretch in read_lines if stretch == 1)
        self.context.hide_in_preview(frame, secret_boxes)
        for line, stretch in read_lines:
            read, chars = line.reading, self._query.chars
            read = alphabet.restricted(read, chars) if chars else read
            if read.text:
                box = line.box.copy(name=read.text)
                box.confidence = read.score
                text = Text(box, read.centres, stretch, line.part_of)
                lines.append(phrases.corrected(text, self._fixed(read.text)))
        return phrases.in_reading_order(lines)

    def _fixed(self, text: str) -> str:
        text = self.context.app.language.reading(text)
        return self.context.text_fixes.get(text, text)

    def _read(self, frame: Frame) -> list[tuple[Line, float]]:
        """The lines with their boxes in the frame's pixels, and how much wider that made each."""
        query, region, reader = self._query, self.region(frame), self.context.reader
        scale = min(query.target_height / frame.client[1], 1) or 1
        # A label ends at the edge of its menu or dialog, whatever is beside that.
        is_window = any(layer.shown.bbox == region.bbox for layer in frame.layers[1:])
        if scale == 1 and not (query.grey or query.frame_processor or is_window):
            return [(line, 1) for line in reader.read_region(frame.pixels, region)]
        image = resized(region.crop_frame(frame.pixels), scale)
        if query.grey:
            image = grey(image)
        if query.frame_processor:
            image = query.frame_processor(image.copy())
        across, down = region.width / image.shape[1], region.height / image.shape[0]
        lines = []
        for line in reader.read(bgr(image), ("changed", region.x, region.y)):
            x, y, width, height = line.box.bbox
            box = Box(region.x + x * across, region.y + y * down, width * across, height * down)
            lines.append((replace(line, box=box), across))
        return lines

    def find(self, frame: Frame) -> list[Box]:
        lines = [] if (found := self._skim(frame)) else self.lines(frame)
        found = found or self._match_lines(frame, lines)
        # A saved frame has its secrets blanked, so a replay could not read their lines again.
        texts = [*(line.part_of or line.text for line in lines), *(box.name or "" for box in found)]
        is_redacted = any(map(find_secret_spans, texts))
        entries: list[list[Any]] = [[*box.bbox, box.confidence, box.name] for box in found]
        query = f"{self.what} as {self._query.extent.name} in {self.region(frame).bbox}"
        recorded = self.context.answers.preserve(query, entries, is_redacted=is_redacted)
        if recorded is entries:
            return found
        return [Box(*entry) for entry in recorded]

    def _match_lines(self, frame: Frame, lines: list[Text]) -> list[Box]:
        query = self._query
        lines = [line for line in lines if line.box.confidence >= self._needed]
        if isinstance(region := self._where(frame), AnchoredRegion):
            lines = [line for line in lines if is_in_region(region, line.box)]
        if not query.wanted:
            return [line.box for line in lines]
        found = phrases.matches(lines, query.wanted, query.extent, any_case=query.any_case)
        return filter_nearest(region, found)

    def _skim(self, frame: Frame) -> list[Box]:
        """The closest kind of match, a whole label in the same case, by reading little else.

        Finding none proves nothing. Nor is it tried where all lines matter: any may be
        rewritten into the label.
        """
        query, context = self._query, self.context
        texts = [name for name in query.wanted if isinstance(name, str) and len(name.strip()) > 1]
        if (
            query.extent is Extent.LINE
            or len(texts) < len(query.wanted)
            or self._where(frame)
            or context.text_fixes
            or context.app.language.rewrites_readings
        ):
            return []
        lines = self._texts(frame, [(line, 1) for line in context.reader.skim(frame.pixels, texts)])
        lines = [line for line in lines if line.box.confidence >= self._needed]
        return phrases.matches(lines, texts, Extent.LABEL, any_case=False)

    def filter_matches(self, boxes: Sequence[Box]) -> list[Box]:
        """Return those of `boxes` whose names this lookup would accept."""
        query, lines = self._query, [Text(box) for box in boxes if box.name]
        return phrases.matches(lines, query.wanted, query.extent, any_case=query.any_case)

    def near_miss(self, frame: Frame) -> str | None:
        """A sentence on the longer label that has the wanted words in it, if there is one."""
        if self._query.extent is Extent.LABEL:
            for line in self.lines(frame):
                if phrases.matches([line], self._query.wanted, Extent.WORDS, any_case=True):
                    label = quoted(line.box.copy(name=line.part_of))
                    if not phrases.matches([line], self._query.wanted, Extent.LABEL, any_case=True):
                        return (
                            f"it is only part of {label}; "
                            "give the whole label, or pass contains=True"
                        )
        return None

    def doubt(self, frame: Frame) -> Miss | None:
        query, lines = self._query, self.lines(frame)
        if isinstance(region := self._where(frame), AnchoredRegion):
            lines = [line for line in lines if is_in_region(region, line.box)]
        if unsure := phrases.matches(
            [*lines, *phrases.passages(lines)], query.wanted, query.extent, any_case=query.any_case
        ):
            cause = f"cannot tell: it may be {self._quote(unsure[0])}"
            return Miss([cause], self.region(frame), unsure, "unclear")
        return None

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        region, wanted = self.region(frame), self._query.wanted
        nearest = phrases.nearest(self.lines(frame), wanted)
        seen = [
            f"nearest text: {', '.join(map(self._quote, nearest))}"
            if nearest
            else "no text was read there",
            *filter(None, [self.near_miss(frame)]),
        ]
        if thorough and region != whole(frame.pixels):
            anywhere = TextLookup(self.context, self._query, lambda frame: None)
            if outside := anywhere.find(frame)[:1] if wanted else []:
                seen.append(
                    f"outside the region {region.bbox}: {self._quote(outside[0])}; change box="
                )
                return Miss(seen, region, outside, "outside the region")
        return Miss(seen, region, nearest[:1], "not a match")

    def _quote(self, box: Box) -> str:
        unsure = f" (score {box.confidence:.2f}, needs {self._needed:g})"
        return quoted(box) + unsure * (box.confidence < self._needed)
