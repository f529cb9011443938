"""The task behind `act`. It runs the very lines that it hands back."""

from typing import Any

from ok_protocol.locator import RELATIONS, Locator
from ok_protocol.masking import mask_reading, mask_values
from ok_worker.box import Box, Names
from ok_worker.context.source_code import compile_source
from ok_worker.elements.element import Element
from ok_worker.locators import regions
from ok_worker.locators.geometry import Region
from ok_worker.task.base import BaseTask
from ok_worker.task.features import Features

_TIME_OUT = 5  # someone is waiting for the answer
_READING = ("self.read_", "self.is_checked", "self.copy_text", "self.clipboard")
_FIRST_CHANGE = 1.0
_QUIET = 0.3
_SETTLE_LIMIT = 2.0


class Act(BaseTask):
    """Runs lines of task code with short time-outs, and notes what each found."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.lines: list[str] = []
        self.done: list[list[dict[str, Any]]] = []
        self._found: list[Box] = []

    def on_create(self) -> None:
        """Compile the steps before the target is launched, so that it inherits none of their secrets."""
        self._code_objects = [
            compile_source(line.encode(), f"step {number}", "eval")
            for number, line in enumerate(self.lines, 1)
        ]

    def run(self) -> list[list[dict[str, Any]]]:
        before = None
        for line, code in zip(self.lines, self._code_objects, strict=True):
            self._found = []
            before = None if line.startswith("self.expect") else self.executor.frames.current
            names = {
                "self": self,
                "Locator": Locator,
                **{n: getattr(regions, n) for n in RELATIONS},
            }
            result = eval(code, names)
            found = [
                {
                    "name": mask_reading(b.name or ""),
                    "bbox": b.bbox,
                    "score": round(b.confidence, 3),
                }
                for b in self._found
            ]
            if line.startswith(_READING):
                found.append({"result": mask_values(result)})
            if line.startswith("self.expect_any") and isinstance(result, tuple):
                found.append({"result": result[0]})
            self.done.append(found)  # and not the line, which may type a password
        now = self.executor.clock.now
        given_up = now() + _FIRST_CHANGE
        self.executor.frames.settle(
            _QUIET, _SETTLE_LIMIT, lambda frame: frame is not before or now() > given_up, patience=0
        )
        return self.done

    def expect_text(
        self,
        text: Names,
        time_out: float = _TIME_OUT,
        box: Region | None = None,
        exact: bool = False,
        *,
        contains: bool = False,
    ) -> Box:
        return self._noted(super().expect_text(text, time_out, box, exact, contains=contains))

    def expect_feature(
        self,
        feature: Features,
        time_out: float = _TIME_OUT,
        box: Region | None = None,
        threshold: float = 0,
    ) -> Box:
        return self._noted(super().expect_feature(feature, time_out, box, threshold))

    def expect_element(
        self,
        role: str,
        name: Names | None = None,
        box: Region | None = None,
        time_out: float = _TIME_OUT,
    ) -> Element:
        found = super().expect_element(role, name, box, time_out)
        self._noted(found)
        return found

    def expect_cell(self, *, timeout: float = _TIME_OUT, **arguments: Any) -> Box:
        return self._noted(super().expect_cell(timeout=timeout, **arguments))

    def expect_any(self, timeout: float = _TIME_OUT, **locators: Locator) -> tuple[str, Box]:
        keyword, box = super().expect_any(timeout, **locators)
        return keyword, self._noted(box)

    def expect_gone(
        self, feature: Features | None = None, time_out: float = _TIME_OUT, *args: Any, **named: Any
    ) -> bool:
        return super().expect_gone(feature, time_out, *args, **named)

    def _noted(self, found: Box) -> Box:
        self._found += found.candidates[:5] or [found]
        return found
