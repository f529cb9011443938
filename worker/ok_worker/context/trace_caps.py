"""Keeping a trace within its caps. What matters is how each attempt ended, so the oldest goes."""

import json
import re
from collections import Counter
from pathlib import Path

from ok_protocol.trace import encode_line, read_trace

_STEPS_BEFORE_FAILURE = 200
_FRAMES_BEFORE_FAILURE = 4
_KIND = re.compile(rb'\{"kind":"(\w+)"')
_FRAME = re.compile(rb'"frame":"([\d.]+)"')


def thinned(trace: bytes, room: int) -> bytes:
    """About `room` bytes of a trace: its latest steps, and those that led to each failure."""
    lines = trace.splitlines(keepends=True)
    kinds = [found[1] if (found := _KIND.match(line)) else b"torn" for line in lines]
    steps = [n for n, kind in enumerate(kinds) if kind not in (b"attempt", b"frame", b"dropped")]
    failures = [place for place, n in enumerate(steps) if kinds[n] == b"failure"]
    leading = [n for p in failures for n in steps[max(p - _STEPS_BEFORE_FAILURE, 0) : p + 1][::-1]]
    kept: set[int] = set()
    for choices in (leading, steps[::-1]):  # the first may take half the room
        spent = sum(len(lines[n]) for n in kept)
        for n in choices:
            spent += len(lines[n]) * (n not in kept)
            if spent > room * (0.5 if choices is leading else 1):
                break
            kept.add(n)
    shown = {name for n in kept for name in _FRAME.findall(lines[n])}
    result: list[bytes] = []
    lost: Counter[str] = Counter()
    for n, (kind, line) in enumerate(zip(kinds, lines, strict=True)):
        if kind == b"dropped":
            lost.update({k: v for k, v in json.loads(line).items() if k != "kind"})
        elif kind == b"frame":
            result += [line] if shown.intersection(_FRAME.findall(line)) else []
        elif kind == b"attempt" or n in kept:
            result += [encode_line({"kind": "dropped", **lost}), line] if lost else [line]
            lost.clear()
        else:
            lost["steps"] += kind != b"waiting"
    return b"".join(result + ([encode_line({"kind": "dropped", **lost})] if lost else []))


def spare_frames(folder: Path, room: int) -> list[Path]:
    """The files to delete, so that the frames that are worth most fit in `room` bytes."""
    traced = read_trace(folder)
    before_failures: list[str] = []
    newest_first: list[str] = []
    for attempt in traced.attempts:
        names = (step.get("frame") for step in reversed(attempt.steps))
        paths = list(dict.fromkeys(traced.frames[n]["path"] for n in names if n in traced.frames))
        newest_first[:0] = paths
        if any(step["kind"] == "failure" for step in attempt.steps):
            before_failures += paths[:_FRAMES_BEFORE_FAILURE]
    sizes = {f"frames/{path.name}": path.stat().st_size for path in folder.glob("frames/*")}
    for path in dict.fromkeys([*newest_first[:1], *before_failures, *newest_first]):
        if (room := room - sizes.get(path, 0)) < 0:
            break
        sizes.pop(path, None)
    return [folder / path for path in sizes]
