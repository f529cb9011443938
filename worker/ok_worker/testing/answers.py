"""What stands in for the application's own answers, in tests and in replays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from ok_protocol.trace import TraceStep
from ok_worker.context.answers import Answers, map_texts
from ok_worker.context.elements import TargetElements
from ok_worker.context.frames import FrameCache
from ok_worker.devices.images import ImageDevice
from ok_worker.elements.element import Described, Element
from ok_worker.elements.source import ElementQuery, Node, NoTree
from ok_worker.errors import ExpectationFailed, Miss


class PictureAnswers(Answers):
    """A verb that would change something does nothing. One that reads looks at the picture."""

    is_live = False

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__()
        self._given = given

    def perform[T](self, verb: str, act: Callable[[], T], *, reads: bool) -> T:
        return act() if reads and verb not in self._given else cast(T, self._given.get(verb))


class SavedElements(TargetElements):
    """The elements that `screenshot(elements=true)` saved beside the picture that is showing."""

    def __init__(self, device: ImageDevice, frames: FrameCache) -> None:
        super().__init__(lambda: device, frames)
        self._pictures = device

    def find_elements(self, query: ElementQuery) -> list[Described]:
        return [
            element
            for element in self._saved()
            if element["role"] in query.roles and query.matches_name(element["name"])
            if query.ref in (None, element["ref"]) and not query.pages_only
        ]

    def refresh_element(self, element: Element, timeout: float) -> Described | None:
        matches = self.find_elements(ElementQuery([element.role], ref=element.ref))
        return next(({"level": 0} | match for match in matches), None)

    def _find_nodes(self, query: ElementQuery) -> list[tuple[Node, Described | None]]:
        return []  # so there is no update to wait for, and no obstacle

    def _saved(self) -> list[Described]:
        self._frames.current  # noqa: B018 (it moves on to the next picture, if that is due)
        if (saved := self._pictures.elements) is None:
            raise NoTree(
                "the picture has none. Take it with screenshot(elements=true), "
                "and keep its .elements.json beside it"
            )
        return [each | {"ref": str(number)} for number, each in enumerate(saved)]


class RecordedAnswers(Answers):
    """Gives each step the answers of the next recorded step that asked the same."""

    is_live = False

    def __init__(self) -> None:
        super().__init__()
        self._coming: list[dict[str, Any]] = []
        self._latest: dict[str, Any] = {}

    def play(self, steps: Sequence[TraceStep]) -> None:
        """Move on to the steps that follow an input, up to and with the next input."""
        self._coming, self._latest = [dict(step.get("answers", {})) for step in steps], {}

    def perform[T](self, verb: str, act: Callable[[], T], *, reads: bool) -> T:
        if verb not in self._pending and not any(
            self.concealed(verb) in each for each in self._coming
        ):
            raise ExpectationFailed(
                f"{verb} failed in the recorded run, or was not called there.", verb, Miss()
            )
        return self.ask(verb, act)

    def preserve[T](self, query: str, result: T, *, is_redacted: bool) -> T:
        key = self.concealed(query)
        was_recorded = query in self._pending or any(key in answers for answers in self._coming)
        return self.ask(query, lambda: result) if was_recorded else result

    def ask[T](self, question: str, find_out: Callable[[], T]) -> T:
        if question not in self._pending:
            key = self.concealed(question)
            if answers := next((each for each in self._coming if key in each), None):
                self._latest[question] = answers.pop(key)
            self._pending[question] = None
        return cast(T, map_texts(self._latest.get(question), self.revealed))
