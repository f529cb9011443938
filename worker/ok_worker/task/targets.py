"""The part of the task API for several applications, and for interruptions."""

import contextlib
from collections.abc import Callable, Iterator

from ok_worker.actions import pending
from ok_worker.actions.verb import Verb
from ok_worker.box import Box, Names, from_bbox
from ok_worker.context.popups import PopupHandler
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import CaptureException, ExpectationFailed, Miss
from ok_worker.locators.geometry import everywhere
from ok_worker.locators.lookups import FeatureLookup, Lookup
from ok_worker.locators.waits import Condition, expect
from ok_worker.task.features import Features, feature_names
from ok_worker.task.text import text_lookup
from ok_worker.task.timing import TimeMethods
from ok_worker.vision.features.search import Search
from ok_worker.vision.ocr.phrases import Extent

_TIME_TO_CLOSE = 3


class TargetMethods(TimeMethods):
    """Changing and restarting the target, and dealing with its pop-ups."""

    @contextlib.contextmanager
    def use_target(self, name: str) -> Iterator[None]:
        """Work on another of the config's `targets`, launching it if need be.

        `with self.use_target("editor"): self.paste_text(total)`

        The one under `windows` is called "main".
        """
        context, before = self.executor, self.executor.target_name
        context.aim_at_target(name)
        try:
            Verb(context, "use_target").perform(context.prepare_target, name)
            yield
        except BaseException as error:
            if not (context.activity.failed_on and context.activity.failed_on[0] is error):
                context.activity.failed_on = error, name
            raise
        finally:
            context.aim_at_target(before)

    def restart_target(self) -> None:
        """Close the application that the config launched, and launch it again. Unsaved work is lost."""
        pending.discard_values(self.executor)
        Verb(self.executor, "restart_target").perform(self.executor.restart_target)

    def add_popup_handler(
        self,
        handler: Callable[[Box], object],
        text: Names | None = None,
        feature: Features | None = None,
        times: int = 5,
    ) -> None:
        """Deal with an interruption whenever it shows, during any wait and before any input.

            self.add_popup_handler(lambda box: self.send_key("esc"), text="Update available")

        The handler gets the box of the text or feature, and must make it go away. Each time leaves
        a note in the record. If it is needed more than `times` times in one attempt, the run fails.
        """
        if bool(text) == bool(feature):
            raise ValueError("Give add_popup_handler either text= or feature=.")
        context = self.executor
        lookup: Lookup = (
            text_lookup(context, text, None, False, Extent.LABEL)
            if text
            else FeatureLookup(context, Search(feature_names(feature), limit=1), everywhere)
        )
        handlers = context.popup_handlers.setdefault(context.current_task or self, {})
        handlers[lookup.what] = _popup_handler(context, lookup, handler, times)


def _popup_handler(
    context: TaskContext, lookup: Lookup, handler: Callable[[Box], object], times: int
) -> PopupHandler:
    def look() -> list[tuple[list[int], str | None]]:
        try:
            return [(box.bbox, box.name) for box in lookup.find(context.frames.current)[:1]]
        except CaptureException:  # what comes next reports that
            return []

    def find() -> Box | None:
        found = context.answers.ask(f"pop-up {lookup.what}", look) or []
        return next((from_bbox(bbox).copy(name=name) for bbox, name in found), None)

    def handle(box: Box) -> None:
        fired, what = context.activity.popups_handled, f"pop-up with {lookup.what}"
        showing: Box | None = box
        while showing:  # an open menu, for one, swallows the handler's first click
            fired[what] += 1
            if fired[what] > times:
                raise ExpectationFailed(
                    f"The {what} is there after being handled {times} times. "
                    "Check that the handler closes it, or raise times=.",
                    "no more pop-ups",
                    Miss([], None, [showing], "pop-up"),
                )
            context.note(f"A {what} was handled (time {fired[what]}).")
            handler(showing)
            try:
                gone = Condition(f"the end of the {what}", lambda: not find())
                expect(context, gone, _TIME_TO_CLOSE)
                showing = None
            except ExpectationFailed:
                showing = find()

    return PopupHandler(find, handle)
