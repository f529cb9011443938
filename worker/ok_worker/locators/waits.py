"""The one loop behind every wait. It is the same on the real clock and on a pretend one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ok_protocol.masking import unmask_typed
from ok_protocol.trace import StepDetails
from ok_worker.box import Box, crop_image
from ok_worker.context.source_code import at_line
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import ExpectationFailed, Miss, TaskDisabledException, UnknownResult
from ok_worker.locators.animation import Animation
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import identical

Action = Callable[[], object] | None

UNTIL_STILL = -math.inf  # as a settle_time

_STILL = 0.035  # a frame and a bit of a 30 Hz animation
_STILL_AFTER_MOVING = 0.1  # an eased movement creeps at its end
_SETTLE_LIMIT = 3.0  # some things never stop bobbing
_TICK = 0.05  # between checks for cancellation, and between tries of a condition
_BREATH = 0.008  # leaves the application the processor to finish drawing
_BREATH_IF_ANIMATED = 0.06  # or each of its frames would be captured
_INSTANT = 1e-5  # less than this is rounding, and no time to wait for


@dataclass(frozen=True)
class WaitOptions:
    """How to wait. A `time_out` of 0, and a `settle_time` of -1, are the config's."""

    time_out: float = 0
    settle_time: float = UNTIL_STILL
    pre_action: Action = None
    post_action: Action = None
    must_succeed: bool = False


class Condition[T]:
    """Something to wait for. This base suits any function, whatever it depends on."""

    failure = "did not become true"
    deadline = math.inf  # set by the wait, for a test that must itself wait for an answer
    on_screen = False  # True if the answer changes only when the `watched` pixels do
    expects_absence = False
    is_costly = False  # then an animation that has not been the answer is looked at less often

    def __init__(self, what: str, test: Callable[[], T]) -> None:
        self.what, self.test = what, test

    @property
    def expected(self) -> str:
        return self.what

    def region(self, frame: Frame) -> Box | None:
        """The part of the frame that is searched; None is all of it."""
        return None

    def watched(self, frame: Frame) -> Box | None:
        """The part of the frame that the answer depends on."""
        return self.region(frame)

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        return Miss()

    def details(self, result: T | None) -> StepDetails:
        """What the trace should say of a result, or of the wait while there is none."""
        return {}


def boxes_in(result: object) -> list[Box]:
    items = result if isinstance(result, list | tuple) else [result]
    return [item for item in items if isinstance(item, Box)]


def wait_for[T](context: TaskContext, condition: Condition[T], wait: WaitOptions) -> T | None:
    """The condition's first true result that has stopped moving, or None after the time-out."""
    limit = wait.time_out or context.settings.wait_until_timeout
    usual = context.settings.wait_until_settle_time
    if usual is not None and UNTIL_STILL < wait.settle_time < 0:
        wait = replace(wait, settle_time=usual)
    frames, now = context.frames, context.clock.now
    began, captures = now(), frames.captures
    condition.deadline = began + limit
    if not condition.expects_absence:
        unmask_typed(condition.what)
    poll = _Poll(context, condition, wait, began + limit)

    def conclude(result: T | None, *, thorough: bool = False) -> Miss:
        ended, frame = now(), frames.latest if frames.captures != captures else None
        try:
            region = condition.region(frame) if frame else None
            miss = condition.explain(frame, thorough=thorough) if frame and not result else Miss()
        except UnknownResult as error:
            region, miss = None, error.miss
        miss = poll.unknown or miss
        explained: StepDetails = {} if result else {"seen": miss.seen, "label": miss.label}
        explained |= {"region": region.bbox if region else None, "ok": bool(result)}
        context.record(
            "wait",
            condition.what,
            frame=frame,
            began=began,
            ended=ended,
            boxes=boxes_in(result) or miss.nearest,
            **(condition.details(result) | explained),
        )
        return miss

    # Written first, so that a run which is killed in this wait still says what it waited for.
    opening = condition.details(None) | {"expected": condition.expected}
    context.record("waiting", condition.what, frame=None, **opening)
    try:
        with context.waiting(condition.deadline):
            result = poll.run()
    except TaskDisabledException as stop:
        stop.expected, stop.miss = condition.expected, conclude(None)
        raise
    except BaseException:
        context.record("wait", condition.what, frame=None, began=began, ok=False)
        raise
    took, miss = now() - began, conclude(result, thorough=wait.must_succeed)
    if result:
        if took - max(wait.settle_time, 0) > max(0.8 * limit, 0.5):
            context.note(
                f"Narrow pass{at_line()}: {condition.what} took {took:.1f} s of {limit:g} s."
            )
        return result
    message = f"{condition.what} {condition.failure} within {limit:g} s"
    if wait.must_succeed:
        raise ExpectationFailed(message, condition.expected, miss)
    if not context.activity.waits_open:
        context.note("; ".join([f"Timed out{at_line()}: {message}", *miss.seen[:2]]))
    return None


def expect[T](
    context: TaskContext, condition: Condition[T], time_out: float, settle_time: float = UNTIL_STILL
) -> T:
    """`wait_for`, raising `ExpectationFailed` after the time-out."""
    result = wait_for(context, condition, WaitOptions(time_out, settle_time, must_succeed=True))
    assert result
    return result


class NotReady(Exception):
    """Raised by the test of `wait_until_ready`, with what was observed and where."""

    def __init__(self, observation: str, *boxes: Box) -> None:
        self.miss = Miss([observation], None, boxes, "seen")


class Unanswered(NotReady):
    """The application is busy or hung, which does not show that an element has gone."""


def wait_until_ready[T](
    context: TaskContext, what: str, test: Callable[[], T], failure: str, timeout: float
) -> T:
    """Return the first result of `test`, which is retried for as long as it raises `NotReady`."""
    return expect(context, _Readiness(what, test, failure), timeout, 0)[0]


class _Readiness[T](Condition[list[T]]):
    def __init__(self, what: str, test: Callable[[], T], failure: str) -> None:
        super().__init__(what, self._call_test)
        self.failure, self._test, self._miss = failure, test, Miss()
        self._observations: Sequence[str] = ()  # of the last try that the application answered

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        return self._miss

    def _call_test(self) -> list[T]:
        try:
            return [self._test()]
        except Unanswered as error:
            self._miss = Miss(
                [*error.miss.seen, *(f"before that, {s}" for s in self._observations)]
            )
        except NotReady as error:
            self._miss, self._observations = error.miss, error.miss.seen[:1]
        return []


class _Poll[T]:
    """Tries a condition until it holds steadily, or has failed a try that began at the deadline."""

    def __init__(
        self, context: TaskContext, condition: Condition[T], wait: WaitOptions, deadline: float
    ) -> None:
        self._context, self._condition, self._wait = context, condition, wait
        self._deadline = deadline
        self.unknown: Miss | None = None  # why the last try had no answer
        self._last: Frame | None = None
        self._watched: Box | None = None
        self._animation, self._breath = Animation(), _BREATH

    def run(self) -> T | None:
        context, wait, deadline = self._context, self._wait, self._deadline
        frames, now = context.frames, context.clock.now
        steady = _Steadiness(wait.settle_time, deadline)
        result: T | None = None
        frames.expire()
        while True:
            context.check()
            if took := context.handle_popups():
                deadline += took
                self._condition.deadline, steady = deadline, _Steadiness(wait.settle_time, deadline)
            if wait.pre_action and not result:  # not while a result settles, which it might undo
                wait.pre_action()
            captures, inputs, self.unknown = frames.captures, frames.inputs, None
            try:
                result, tried_at = self._try(result)
            except UnknownResult as error:
                result, tried_at, self._watched = None, frames.taken_at, None
                self.unknown = error.miss
            if result and frames.inputs != inputs and wait.settle_time <= 0:
                return result  # the condition acts, so asking it again would act again
            if result:
                boxes = boxes_in(result)
                looked = self._condition.on_screen or (frames.captures != captures and boxes)
                due = steady.settled_at(boxes, tried_at, frames.still_since if looked else None)
                if due - tried_at < _INSTANT:
                    return result
            else:
                steady.reset()
                if wait.post_action:
                    wait.post_action()
                if (due := deadline) - tried_at < _INSTANT:
                    return None
            context.rest(min(self._breath, due - now()))
            frames.wait_for_change(min(_TICK, max(due - now(), 0)), self._watched)
            if result or due - now() < _INSTANT:  # only a new frame shows how it is at the end
                frames.expire()

    def _try(self, earlier: T | None) -> tuple[T | None, float]:
        """The condition's result, and the moment that it is true of."""
        frames, condition = self._context.frames, self._condition
        if not condition.on_screen:
            tried_at = self._context.clock.now()
            return condition.test(), tried_at
        last, self._last, self._breath = self._last, (frame := frames.current), _BREATH
        tried_at = frames.taken_at
        if last and _same(last, frame, self._watched):
            return earlier, tried_at
        is_fruitless = condition.is_costly and not earlier and tried_at < condition.deadline - _TICK
        if last and is_fruitless and self._animation.can_wait(last.pixels, frame.pixels, tried_at):
            self._last, self._breath = last, _BREATH_IF_ANIMATED
            return earlier, tried_at
        self._watched, began = condition.watched(frame), self._context.clock.now()
        result = condition.test()
        self._animation.note_try(began, self._context.clock.now() - began)
        return result, tried_at


def _same(one: Frame, other: Frame, region: Box | None) -> bool:
    if one is other:
        return True
    alike = (one.client, one.layers) == (other.client, other.layers)
    return alike and identical(crop_image(one.pixels, region), crop_image(other.pixels, region))


class _Steadiness:
    """Until when a true result has to stay as it is."""

    def __init__(self, settle_time: float, deadline: float) -> None:
        self._settle_time, self._deadline = settle_time, deadline
        self.reset()

    def reset(self) -> None:
        self._first: float | None = None
        self._since, self._needed = 0.0, _STILL
        self._place: Box | None = None

    def settled_at(self, boxes: list[Box], at: float, still_since: float | None) -> float:
        place = boxes[0] if boxes else None
        if self._first is None:
            self._first, self._place = at, place
            self._since = at if still_since is None else min(still_since, at)
        elif place and self._place and place.center_distance(self._place) > 1.5:
            self._since, self._needed, self._place = at, _STILL_AFTER_MOVING, place
        if self._settle_time >= 0:
            return self._first + self._settle_time
        if still_since is None and place is None:
            return at
        patience = min(self._first + _SETTLE_LIMIT, self._deadline + _STILL_AFTER_MOVING)
        return min(self._since + self._needed, patience)
