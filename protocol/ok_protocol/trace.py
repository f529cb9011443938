"""The format of `trace.jsonl`, one JSON object to a line, and how it is read.

Besides steps, it has these kinds of line:

- `attempt` begins an attempt, and gives the format's version and the time.
- `frame` gives the file of a frame that steps name.
- `waiting` is written as a wait begins. The `wait` step at its end takes its place.
- `dropped` counts the steps, or frames, that were left out to keep to a cap. Format 1 had `full`
  instead, and stopped there.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, Required, TypedDict

from ok_protocol.states import Phase

FORMAT = 2
TRACE = "trace.jsonl"
MAX_STEP_BYTES = 20 << 20
MAX_FRAME_BYTES = 100 << 20
LIVE_STEPS = 4  # that the live view draws

StepKind = Literal["start", "look", "find", "waiting", "wait", "input", "log", "failure"]

_LOSSES = {
    "steps": "The trace reached its cap of 20 MB, so {:,} earlier steps were dropped.",
    "frames": "The trace's frames reached their cap of 100 MB, so {:,} earlier ones were dropped.",
    "unsaved": "Frames came faster than they could be saved, so the trace lacks {:,} of them.",
    "later": "The trace reached its cap of 20 MB, and has none of the steps after that.",
}


class SentInput(TypedDict, total=False):
    """What an `input` step sent. A replay compares these."""

    action: Required[str]
    at: list[int]
    to: list[int]
    button: str
    count: int  # notches of the wheel
    keys: str
    held: float  # seconds, for a press that is more than a tap
    label: str  # what a verb works on
    choice: str | bool
    text: str  # never in a file
    length: int  # of typed text that the source spells out
    check: int


class StepDetails(TypedDict, total=False):
    """What a step says besides its kind, time and place, each for the kinds that have it."""

    file: str
    line: int
    source: str
    ok: bool
    region: list[int] | None
    needed: float  # the score that a feature had to reach
    gone: bool  # the wait was for something to go away
    expected: str
    seen: Sequence[str]
    label: str | None  # what the boxes of a miss are
    input: SentInput
    level: str  # of a log line
    hooks: bool  # whether the attempt called reset_to_start and verify_start_state
    options: dict[str, Any]
    withheld: list[str]  # options that were changed, and are not recorded


class TraceStep(StepDetails, total=False):
    kind: Required[StepKind]
    what: Required[str]
    time: Required[float]  # seconds from the start of the attempt
    seconds: Required[float]
    phase: Required[Phase | None]
    capture: Required[int]  # how many frames had been taken
    boxes: list[list[Any]]  # x, y, width, height, score and name
    frame: str
    open: bool  # a wait that has not ended
    inner: bool  # part of a verb, and so not compared by a replay
    answers: dict[str, Any]  # what was learnt other than from pixels, by question


class StoredFrame(TypedDict):
    kind: Literal["frame"]
    frame: str
    path: str
    client: NotRequired[tuple[int, int]]


@dataclass
class TracedAttempt:
    number: int
    began: float | None = None  # by the wall clock
    steps: list[TraceStep] = field(default_factory=list)
    complete: bool = True  # False if some of its steps were dropped


@dataclass
class Traced:
    attempts: list[TracedAttempt] = field(default_factory=list)
    frames: dict[str, StoredFrame] = field(default_factory=dict)  # by the name in a step
    dropped: Counter[str] = field(default_factory=Counter)

    @property
    def losses(self) -> list[str]:
        """A sentence for each kind of thing that was left out."""
        return [text.format(self.dropped[k]) for k, text in _LOSSES.items() if self.dropped[k]]


def is_loss(note: str) -> bool:
    """Whether a note is one of `Traced.losses`."""
    return note.startswith(tuple(text.partition("{")[0] for text in _LOSSES.values()))


def is_marked(step: TraceStep) -> bool:
    """Whether a step has a place on the frame."""
    return step["kind"] in ("find", "wait", "input")


def encode_line(line: Mapping[str, object]) -> bytes:
    return _to_json(line).encode(errors="backslashreplace") + b"\n"


_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=repr).encode


def read_trace(folder: Path) -> Traced:
    """A run's steps. A wait that has not ended is a last step with `open` set."""
    traced, path = Traced(), folder / TRACE
    stored = {f"frames/{frame.name}" for frame in folder.glob("frames/*")}
    stored |= {picture.name for picture in folder.glob("failure*.png")}
    waiting: dict[int, TraceStep] = {}  # by the attempt's place in the list
    for text in path.read_bytes().splitlines() if path.exists() else []:
        try:
            line = json.loads(text)
        except ValueError:  # cut short by a kill or a full disk
            continue
        kind, last = line["kind"], len(traced.attempts) - 1
        if kind == "attempt":
            traced.attempts.append(TracedAttempt(line["attempt"], line.get("began")))
        elif kind == "frame":
            traced.frames |= {line["frame"]: line} if line["path"] in stored else {}
        elif kind in ("dropped", "full"):
            lost = {"later": 1} if kind == "full" else {k: line.get(k, 0) for k in _LOSSES}
            traced.dropped.update(lost)
            if lost.get("steps") or lost["later"]:
                traced.attempts[last].complete = False
        elif kind == "waiting":
            waiting[last] = line | {"kind": "wait", "ok": False, "open": True}
        elif traced.attempts:
            traced.attempts[last].steps.append(line)
            if kind == "wait":
                waiting.pop(last, None)
    for index, step in waiting.items():
        traced.attempts[index].steps.append(step)
    return traced
