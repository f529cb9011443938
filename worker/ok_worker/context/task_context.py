"""`self.executor`: what every task shares, and the checks that keep a task cancellable."""

import contextlib
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Unpack, cast
from weakref import WeakKeyDictionary

from ok_protocol.masking import count_secrets, mask_evidence, mask_reading
from ok_protocol.messages import Notification
from ok_protocol.settings import MAIN, Settings
from ok_protocol.states import Phase, RetryBlocker
from ok_protocol.text import shorten
from ok_protocol.trace import StepDetails, StepKind, TraceStep
from ok_worker.box import Box, Image
from ok_worker.context.answers import Answers
from ok_worker.context.application import Application
from ok_worker.context.clock import Clock
from ok_worker.context.control import RunControl
from ok_worker.context.elements import TargetElements
from ok_worker.context.frames import FrameCache
from ok_worker.context.input_order import InputOrder
from ok_worker.context.interaction import BY_KIND, BaseInteraction
from ok_worker.context.options import OptionFile
from ok_worker.context.popups import Interrupted, PopupHandler
from ok_worker.context.redaction import ImageRedactor
from ok_worker.context.screenshots import Screenshots
from ok_worker.context.secret_source import SecretSource
from ok_worker.context.target_window import TargetCapture
from ok_worker.context.trace import Trace
from ok_worker.devices.device import Device
from ok_worker.errors import BackgroundError, InputError, RunEndedError, TaskDisabledException
from ok_worker.vision.features.feature_set import FeatureSet
from ok_worker.vision.features.rescaling import Rescaling
from ok_worker.vision.frame import Frame
from ok_worker.vision.ocr.reader import Reader

log = logging.getLogger("ok")

_UNINTERRUPTED = (Phase.CLEANUP, Phase.RELOADING)
_MAX_NOTES = 20
_MAX_TRACED_BOXES = 30


@dataclass(frozen=True, eq=False)
class PendingValue:
    """A value that a verb has set, and that no click or Enter has submitted yet."""

    target_name: str
    kind: Literal["text", "toggle", "choice"]
    is_control: Callable[[Box], bool]
    may_have_focus: Callable[[], bool]
    verify: Callable[[], None]  # raises NotReady if the control has another value
    find_overwritten: Callable[[], Box | None]  # the control, if a submit cannot explain its value


@dataclass
class Activity:
    """What belongs to the attempt, or the trigger, that is under way."""

    directory: Path
    began: float
    trace: Trace = field(default_factory=Trace)
    notes: list[str] = field(default_factory=list)
    marks: list[tuple[Box, str, str]] = field(default_factory=list)
    waits_open: int = 0
    deadline: float = math.inf  # of the innermost wait
    pending_values: list[PendingValue] = field(default_factory=list)
    disabled: bool = False  # by its own task
    lost_input: InputError | None = None  # of another thread, where raising it fails nothing
    background_error: BackgroundError | None = None  # the first one
    in_verb: bool = False
    can_restart: bool = False  # whether the verb can begin again after a pop-up
    in_popup_handler: bool = False
    popups_handled: Counter[str] = field(default_factory=Counter)
    failed_on: tuple[BaseException, str] | None = None  # an error that left a `use_target` block

    def raise_background_error(self) -> None:
        """Raise if anything has failed outside the task's own thread."""
        if error := self.lost_input or self.background_error:
            raise error


class TaskContext:
    """Owns what tasks share: the clock, frames, recognition and the trace. It knows no task class."""

    def __init__(
        self,
        root: Path,
        settings: Settings,
        clock: Clock,
        control: RunControl,
        device: Callable[[], Device],
    ) -> None:
        self.root, self.settings, self.clock, self.control = root, settings, clock, control
        self.config: dict[str, Any] = {}
        self.app = Application(root, settings)
        self.tasks: list[Any] = []  # the registered ones
        self.current_task: object = None
        self.features = FeatureSet(
            {"": root / settings.template_matching.coco_feature_json}, settings.template_matching
        )
        self.reader = Reader.from_settings(root, settings.ocr)
        self.rescaling = Rescaling(self.reader.words)
        self.text_fixes: dict[str, str] = {}
        self.secrets, self.redactor = SecretSource(), ImageRedactor(settings, self.reader)
        self.option_file_of: Callable[[Any], OptionFile | None] = lambda task: None
        self.frames = FrameCache(
            lambda: self.device, clock, self.rest, self._post, self.app.reset_scene
        )
        self.method, self.inputs = TargetCapture(self), InputOrder()
        self.own_interaction: BaseInteraction | None = None  # if the config names a class
        self.triggers_on = False
        self.answers = Answers()
        self.elements = TargetElements(
            lambda: self.device,
            self.frames,
            lambda: self.settings.target(self.target_name).elements,
        )
        self.popup_handlers = WeakKeyDictionary[object, dict[str, PopupHandler]]()  # by task
        self.target_name = MAIN
        self.prepare_target: Callable[[], None] = lambda: None
        self.restart_target: Callable[[], None] = lambda: None
        self.release_held: Callable[[], None] = lambda: None
        self.on_run_wanted: Callable[[Any], None] = lambda task: None
        self.screenshots = Screenshots(self.redactor, root / settings.screenshots_folder, root)
        self.activity = Activity(root / "logs", clock.now())
        self.on_task_change: Callable[[], None] = lambda: None
        self.on_notification: Callable[[Notification], None] = lambda notification: None
        self._device = device
        self._thread = threading.current_thread()

    @property
    def device(self) -> Device:
        return self._device()

    @property
    def interaction(self) -> BaseInteraction:
        """The input back end."""
        if self.own_interaction and self.target_name == MAIN:
            return self.own_interaction
        kinds = self.settings.target(self.target_name).interaction
        return BY_KIND[kinds[0] if kinds else "PyDirect"](self.method)

    @contextlib.contextmanager
    def sending(self, *, releases: bool = False, has_effect: bool = True) -> Iterator[Device]:
        """The device, for one gesture from any thread.

        `has_effect` is False for a step that cannot change the application's data.
        """
        own_thread = self.is_executor_thread()
        with self.inputs.turn():
            if not (releases or own_thread):
                self.check()
                if not (self.current_task or self.triggers_on):
                    raise RunEndedError("The run has ended, so its thread's input was not sent.")
            if has_effect and self.control.phase is Phase.RUNNING:
                self.block_retry(RetryBlocker.INPUT_SENT)  # first, in case the worker is killed
            try:
                yield self.device
            except InputError as error:
                self.activity.lost_input = self.activity.lost_input if own_thread else error
                raise
            finally:
                self.control.record_input_time()
                self.frames.note_input()

    def block_retry(self, blocker: RetryBlocker) -> None:
        """Prevent a schedule from retrying this attempt, unless the task is idempotent."""
        if getattr(self.current_task, "idempotent", False) is not True:
            self.control.block_retry(blocker)

    def publish_redacted_frame(self, frame: Frame) -> Image:
        """Return `frame` as it may be saved, and share that with the supervisor."""
        secret_count = count_secrets(on_screen=True)
        pixels = self.redactor.redact_image(frame.pixels, frame.client)
        if secret_count:  # otherwise the preview is the same image
            self.control.post(pixels, frame.client, secret_count)
        return pixels

    def hide_in_preview(self, frame: Frame, boxes: list[Box]) -> None:
        """Blank the secrets that a lookup has found at `boxes` in the live view."""
        if self.redactor.remember_regions(frame.pixels, boxes) and frame is self.frames.latest:
            self._post(frame, True)

    @property
    def frame(self) -> Image:
        """The current frame: BGR pixels, kept until the next input, sleep or half second."""
        self.check()
        pixels = self.frames.lend()
        self.record("look", "frame", frame=self.frames.latest)
        return pixels

    def next_frame(self, time_out: float = 6) -> Image:
        """Capture a new frame, trying for `time_out` seconds if the target cannot be seen."""
        self.check()
        self.frames.take(time_out)
        return self.frame

    def is_executor_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def get_all_tasks(self) -> list[Any]:
        """The registered tasks."""
        return list(self.tasks)

    def get_task_by_class[T](self, cls: type[T]) -> T | None:
        """The registered task of this class, else of a subclass, else None."""
        # By name, since the caller may hold the class from before a reload.
        wanted = cls.__module__, cls.__qualname__
        for depth in (1, None):
            for task in self.tasks:
                if any(
                    (c.__module__, c.__qualname__) == wanted for c in type(task).__mro__[:depth]
                ):
                    return cast(T, task)
        return None

    def check(self) -> None:
        """Show a sign of life, and raise if the run was cancelled."""
        control = self.control
        if self.is_executor_thread():  # a background thread must not hide a stuck task
            control.beat()
        if control.phase in _UNINTERRUPTED:
            return
        if control.paused.is_set():
            self._wait_for_resume()
        if self.activity.disabled and self.current_task:
            control.cancelled_because = "The task disabled itself."
            raise TaskDisabledException(control.cancelled_because)
        if control.cancelled.is_set():
            raise TaskDisabledException("The run was cancelled.")
        if self.activity.background_error and self.current_task and self.is_executor_thread():
            raise self.activity.background_error

    def _wait_for_resume(self) -> None:
        control, own_thread = self.control, self.is_executor_thread()
        if own_thread:
            self.release_held()
            log.warning("Paused. Resume it in the console, or with `ok scheduler start`.")
            self.on_task_change()
        while control.paused.is_set() and not control.cancelled.wait(0.05):
            control.beat()
        if own_thread:
            control.paused.clear()
            self.frames.note_input()
            self.on_task_change()

    def rest(self, seconds: float) -> None:
        """Let time pass, staying cancellable."""
        end = self.clock.now() + seconds
        self.check()
        while (left := end - self.clock.now()) > 1e-6:
            wake = None if self.control.phase in _UNINTERRUPTED else self.control.cancelled
            self.clock.sleep(min(left, 0.1), wake)
            self.check()

    def sleep(self, seconds: float) -> None:
        """Wait `seconds`; the next lookup then sees a new frame."""
        if not self.is_executor_thread():
            time.sleep(max(seconds, 0))
            return
        self.rest(seconds)
        self.frames.expire()

    def aim_at_target(self, name: str) -> None:
        """Make a target the one that frames and input are for. Nothing is launched or raised yet."""
        self.settings.target(name)
        if name != self.target_name:
            self.target_name = name
            self.frames.note_input()

    def handle_popups(self) -> float:
        """Run the current task's handler for any pop-up that shows. Returns the seconds it took."""
        activity, began = self.activity, self.clock.now()
        if activity.in_popup_handler or not (self.popup_handlers and self.current_task):
            return 0
        if not self.is_executor_thread():
            return 0
        for handler in list(self.popup_handlers.get(self.current_task, {}).values()):
            if box := handler.find():
                waits, activity.waits_open, activity.in_popup_handler = activity.waits_open, 0, True
                try:
                    handler.handle(box)
                finally:
                    activity.waits_open, activity.in_popup_handler = waits, False
                if activity.can_restart:
                    raise Interrupted
                return self.clock.now() - began
        return 0

    def notify(
        self,
        title: str,
        text: str,
        error: bool,
        kind: Literal["message", "failure", "failing"] = "message",
    ) -> None:
        title, text = shorten(mask_evidence(title), 200), shorten(mask_evidence(text), 2000)
        self.on_notification(Notification(title=title, text=text, error=error, kind=kind))

    def note(self, text: str) -> None:
        """Put a remark in the run's record and log."""
        notes, text = self.activity.notes, shorten(mask_evidence(text), 1000)
        if text not in notes:
            log.warning("%s", text)
            notes += [text] * (len(notes) < _MAX_NOTES)

    def record(
        self,
        kind: StepKind,
        what: str,
        *,
        frame: Frame | None,
        began: float | None = None,
        ended: float | None = None,
        boxes: Sequence[Box] = (),
        **details: Unpack[StepDetails],
    ) -> None:
        """Add a step to the trace. A wait is one step, however many lookups it makes."""
        activity, now = self.activity, self.clock.now()
        if frame:
            self.frames.remember(frame)
        if kind != "input" and (activity.waits_open or not self.is_executor_thread()):
            return
        began = now if began is None else began
        step: TraceStep = {
            "kind": kind,
            "what": mask_evidence(what),
            "time": round(began - activity.began, 4),
            "seconds": round((now if ended is None else ended) - began, 4),
            "phase": self.control.phase,
            "capture": self.frames.captures,
        }
        step.update(cast(TraceStep, details))
        if activity.in_verb:
            step["inner"] = True
        elif kind != "waiting" and (answers := self.answers.take()):
            step["answers"] = answers
        if "expected" in details:
            step["expected"] = mask_evidence(details["expected"])
        if boxes:
            step["boxes"] = [
                [
                    *box.bbox,
                    round(float(box.confidence), 3),
                    box.name and mask_reading(str(box.name)),
                ]
                for box in boxes[:_MAX_TRACED_BOXES]
            ]
        activity.trace.add(step, frame)

    def _post(self, frame: Frame, changed: bool) -> None:
        pixels = self.redactor.redact_preview(frame.pixels, frame.client) if changed else None
        self.control.post(pixels, frame.client)

    @contextlib.contextmanager
    def hide_steps(self, *, can_restart: bool = False) -> Iterator[None]:
        """Mark the block's steps as inner ones, which a replay skips, and drop their answers."""
        if not self.is_executor_thread():
            yield
            return
        activity = self.activity
        outer_state = activity.in_verb, activity.can_restart
        activity.in_verb, activity.can_restart = True, can_restart
        try:
            with self.answers.discard_new():
                yield
        finally:
            activity.in_verb, activity.can_restart = outer_state

    @contextlib.contextmanager
    def waiting(self, deadline: float = math.inf) -> Iterator[None]:
        if not self.is_executor_thread():
            yield
            return
        activity, outer_deadline = self.activity, self.activity.deadline
        activity.waits_open, activity.deadline = activity.waits_open + 1, deadline
        try:
            yield
        finally:
            activity.waits_open, activity.deadline = activity.waits_open - 1, outer_deadline
