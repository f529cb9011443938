"""The part of the task API that reads text."""

import logging
from collections.abc import Mapping, Sequence
from typing import cast

from ok_protocol.locator import Locator
from ok_worker.box import Box, Image, Names, find_boxes_by_name, listed
from ok_worker.context.source_code import at_line
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import HiddenByDialog
from ok_worker.locators.geometry import Region
from ok_worker.locators.lookups import TextLookup, TextQuery, quoted
from ok_worker.locators.resolver import (
    build_lookup,
    build_where,
    expect_locator,
    resolve_region,
    select_match,
)
from ok_worker.locators.visibility import explain_hidden, list_hidden_parts
from ok_worker.locators.waits import Action, WaitOptions, wait_for
from ok_worker.task.features import Filter
from ok_worker.task.reports import save_matches
from ok_worker.task.timing import TimeMethods
from ok_worker.vision.ocr.phrases import Extent

logger = logging.getLogger("ok")


class TextMethods(TimeMethods):
    """Reading text, and waiting for it."""

    ocr_default_threshold: float = 0  # for `ocr` and `wait_ocr`; 0 is the config's

    def expect_text(
        self,
        text: Names,
        time_out: float = 0,
        box: Region | None = None,
        exact: bool = False,
        *,
        contains: bool = False,
    ) -> Box:
        """Wait for a label to appear and stop moving, and return its box, whose `name` is the text.

            self.click(self.expect_text("Save"))
            total = self.expect_text(re.compile(r"Total: ?\\d+"), box="bottom").name

        A string must be the whole label, so "Saved" is not found in "Not saved". Spaces, and a
        trailing colon or ellipsis, do not matter. Nor does case, unless `exact`. With `contains`,
        part of a label will do if no whole one matches. A pattern is searched for in each label,
        and should allow for missing spaces.

        If it is in several places, input aimed at the result raises; choose one with `box`. After
        `time_out` seconds (default 10) it raises `ExpectationFailed`, which names the nearest text.
        """
        return expect_locator(self.executor, _build_locator(text, box, exact, contains), time_out)

    def find_text(
        self, text: Names, box: Region | None = None, exact: bool = False, *, contains: bool = False
    ) -> Box | None:
        """`expect_text` without the wait: the label's box in the current frame, or None.

        If there is no match, and a dialog or menu hides part of `box`, it raises `ExpectationFailed`.
        """
        locator = _build_locator(text, box, exact, contains)
        lookup = cast(TextLookup, build_lookup(self.executor, locator))
        frame = lookup.frame()
        if matches := lookup.once():
            return select_match(lookup, locator, matches)
        if hidden_parts := list_hidden_parts(lookup, frame):
            miss = explain_hidden(lookup, frame, hidden_parts)
            raise HiddenByDialog(f"Cannot tell whether {lookup.what} is there.", lookup.what, miss)
        if hint := lookup.near_miss(frame):
            self.executor.note(f"{lookup.what}{at_line()} was not found: {hint}.")
        return None

    def ocr(
        self,
        x: float = 0,
        y: float = 0,
        to_x: float = 1,
        to_y: float = 1,
        match: Names | None = None,
        width: float = 0,
        height: float = 0,
        box: Region | None = None,
        name: str | None = None,
        threshold: float = 0,
        frame: Image | None = None,
        target_height: int = 0,
        use_grayscale: bool = False,
        log: bool = False,
        screenshot: bool = False,
        frame_processor: Filter = None,
        lib: str = "default",
        *,
        chars: str | None = None,
    ) -> list[Box]:
        """The lines of text in the current frame, in reading order, as boxes named by their text.

            lines = [line.name for line in self.ocr(box="top")]

        It reads `box`, or between the fractions `x`, `y` and `to_x`, `to_y`. `match` keeps the
        lines that equal a string, but for spaces, or contain a match of a compiled pattern.
        `threshold` is the least score, from 0 to 1. `frame` replaces the capture; `target_height`,
        `use_grayscale` and `frame_processor` change it first. `log` and `screenshot` report what
        was read, under `name`. Every `lib` is the one engine.

        `chars` is the alphabet, if you know it. With `chars="0123456789"`, a "1O" is read as "10",
        and what is not like a digit is left out, with a space in its place.
        """
        query = TextQuery(
            listed(match),
            threshold=threshold or self.ocr_default_threshold,
            target_height=target_height,
            grey=use_grayscale,
            frame_processor=frame_processor,
            chars=chars,
        )
        region = build_where(self.executor, box, (x, y, width or to_x - x, height or to_y - y))
        found = TextLookup(self.executor, query, region, frame).once()
        _report_text(self, found, name, frame, log, screenshot)
        return found

    def wait_ocr(
        self,
        x: float = 0,
        y: float = 0,
        to_x: float = 1,
        to_y: float = 1,
        width: float = 0,
        height: float = 0,
        name: str | None = None,
        box: Region | None = None,
        match: Names | None = None,
        threshold: float = 0,
        frame: Image | None = None,
        target_height: int = 0,
        time_out: float = 0,
        post_action: Action = None,
        raise_if_not_found: bool = False,
        log: bool = False,
        screenshot: bool = False,
        settle_time: float = -1,
        lib: str = "default",
    ) -> list[Box] | None:
        """Wait until `ocr` finds something; None after `time_out` seconds. See `wait_until`."""
        query = TextQuery(
            listed(match),
            threshold=threshold or self.ocr_default_threshold,
            target_height=target_height,
        )
        region = build_where(self.executor, box, (x, y, width or to_x - x, height or to_y - y))
        wait = WaitOptions(time_out, settle_time, None, post_action, raise_if_not_found)
        found = wait_for(self.executor, TextLookup(self.executor, query, region, frame), wait)
        _report_text(self, found or [], name, frame, log, screenshot)
        return found

    def add_text_fix(self, fix: Mapping[str, str]) -> None:
        """Correct lines that are always misread: `self.add_text_fix({"0K": "OK"})`."""
        self.executor.text_fixes.update(fix)

    def find_boxes(
        self, boxes: Sequence[Box], match: Names | None = None, boundary: Region | None = None
    ) -> list[Box]:
        """Those of `boxes` that have one of the names in `match` and lie inside `boundary`."""
        found = find_boxes_by_name(boxes, match) if match else list(boxes)
        return resolve_region(self.executor, boundary).in_boundary(found) if boundary else found


def _build_locator(text: Names, box: Region | None, exact: bool, contains: bool) -> Locator:
    if not text:  # which would match any text at all
        raise ValueError(f"The text to look for is empty ({text!r}). Give a string or a pattern.")
    return Locator(text=text, box=box, exact=exact, contains=contains)


def text_lookup(
    context: TaskContext, text: Names, box: Region | None, exact: bool, extent: Extent
) -> TextLookup:
    if not (wanted := listed(text)):  # which would match any text at all
        raise ValueError(f"The text to look for is {text!r}. Give a string or a pattern.")
    return TextLookup(context, TextQuery(wanted, extent, not exact), build_where(context, box))


def _report_text(
    task: TimeMethods,
    found: list[Box],
    name: str | None,
    frame: Image | None,
    log: bool,
    screenshot: bool,
) -> None:
    if log:
        logger.info("%s: %s", name or "ocr", ", ".join(map(quoted, found)))
    if screenshot:
        save_matches(task, name or "ocr", frame, found)
