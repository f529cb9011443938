"""What a run learns other than from pixels. The trace keeps it, so that a replay can give it back."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from ok_protocol.masking import mask_evidence, mask_line, mask_reading
from ok_protocol.text_index import MIN_LENGTH

Change = Callable[[str], str]


class Answers:
    """Asks the real application. Tests and replays have subclasses that do not."""

    is_live = True  # whether the screen reacts to input

    def __init__(self) -> None:
        self.typed: list[str] = []  # in this attempt; an answer has their numbers in their place
        self._pending: dict[str, Any] = {}

    def ask[T](self, question: str, find_out: Callable[[], T]) -> T:
        """The answer is in JSON values. Of those that a wait gets, the last one is kept."""
        self._pending[question] = answer = find_out()
        return answer

    def preserve[T](self, query: str, result: T, *, is_redacted: bool) -> T:
        """Return a `result` from pixels. A replay gets it back if it `is_redacted` in the saved frame."""
        self._pending.pop(query, None)
        return self.ask(query, lambda: result) if is_redacted else result

    def perform[T](self, verb: str, act: Callable[[], T], *, reads: bool) -> T:
        """A verb, such as `fill_field`, of which a replay needs only the result."""
        return self.ask(verb, act)

    def take(self) -> dict[str, Any]:
        """The answers since the last step, without what was typed."""
        pending, self._pending = self._pending, {}
        return {
            self.concealed(key): map_texts(value, self.concealed, self._concealed_value)
            for key, value in pending.items()
        }

    @contextlib.contextmanager
    def discard_new(self) -> Iterator[None]:
        """Keep the block's answers out of the trace."""
        pending = dict(self._pending)
        try:
            yield
        finally:
            self._pending = pending

    def begin(self) -> None:
        self.typed, self._pending = [], {}

    def concealed(self, text: str) -> str:
        for number, typed in sorted(enumerate(self.typed), key=lambda each: -len(each[1])):
            if len(typed) >= MIN_LENGTH:
                text = text.replace(typed, _stand_in(number))
        return mask_line(mask_evidence(text))

    def _concealed_value(self, text: str) -> str:
        """A field may hold what was typed in another form, say in capitals or in groups."""
        return mask_reading(self.concealed(text))

    def revealed(self, text: str) -> str:
        for number, typed in enumerate(self.typed):
            text = text.replace(_stand_in(number), typed)
        return text


def map_texts(answer: Any, change: Change, for_values: Change | None = None) -> Any:
    """An answer with each text changed. `for_values` is for the elements' values."""
    if isinstance(answer, dict):
        return {
            key: item
            if key in _OURS
            else map_texts(item, (key == "value" and for_values) or change, for_values)
            for key, item in answer.items()
        }
    if isinstance(answer, list):
        return [map_texts(item, change, for_values) for item in answer]
    return change(answer) if isinstance(answer, str) else answer


_OURS = ("role", "ref")


def _stand_in(number: int) -> str:
    return f"\ue000[{number}]"  # from a private range, so no application shows it
