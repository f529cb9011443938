"""Lookups in the accessibility tree."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ok_worker.box import Box, Name
from ok_worker.context.task_context import TaskContext
from ok_worker.elements.element import Element
from ok_worker.elements.source import OPERABLE, ROLES, ElementQuery, NoAnswer, NoTree
from ok_worker.errors import Miss
from ok_worker.locators.geometry import Where, everywhere, filter_nearest, is_in_region
from ok_worker.locators.lookups import Lookup, any_of, quoted
from ok_worker.locators.names import filter_by_name, match_name
from ok_worker.locators.waits import NotReady, Unanswered
from ok_worker.vision.frame import Frame
from ok_worker.vision.ocr import phrases

_DEFAULT_TIMEOUT_S = 5.0  # for an application's answer, outside a wait
_IDLE_AFTER_S = 0.6  # of a still screen, after which the tree is queried less often
_IDLE_SHARE = 0.01  # of the time, for those queries
_SILENT = "the application does not answer. It may be busy or hung"


def get_tree_timeout(context: TaskContext) -> float:
    """Return how long the application may be silent. A wait retries, so it stays cancellable."""
    if (deadline := context.activity.deadline) == math.inf:
        return _DEFAULT_TIMEOUT_S
    return min(max(deadline - context.clock.now(), 0.2), 1)


def query_tree(context: TaskContext, key: str, query: Callable[[float], Any]) -> dict[str, Any]:
    """Call `query` with a timeout. Return `found`, or else the `problem` and whether it is `silent`."""

    def get_answer() -> dict[str, Any]:
        try:
            return {"found": query(get_tree_timeout(context))}
        except NoTree as error:
            return {"problem": str(error)}
        except NoAnswer:
            return {"problem": _SILENT, "silent": True}

    return context.answers.ask(key, get_answer) or {
        "problem": "the recording has no answer to that"
    }


def call_tree[T](context: TaskContext, query: Callable[[float], T]) -> T:
    """Like `query_tree`, for a step that a replay skips. A problem raises `NotReady`."""
    try:
        return query(get_tree_timeout(context))
    except NoTree as error:
        raise NotReady(str(error)) from None
    except NoAnswer:
        raise Unanswered(_SILENT) from None


def is_tree_cached(context: TaskContext, box: Box) -> bool:
    """Return whether `box` is an element whose tree answers from a cache, as Firefox's pages do."""
    if not isinstance(box, Element) or context.elements.has_exact_hit_test(box):
        return False
    return call_tree(context, partial(context.elements.flush_updates, box)) > 0


def query_controls(context: TaskContext, *other_roles: str) -> dict[str, Any]:
    """`query_tree` for all the controls, and for the elements that have `other_roles`."""
    query = ElementQuery((*OPERABLE, *other_roles), timeout=2)
    return query_tree(context, "controls", lambda _: context.elements.find_elements(query))


class ElementLookup(Lookup):
    """Finds elements by role and name. On a still screen it queries seldom, as little can change."""

    def __init__(
        self,
        context: TaskContext,
        roles: Sequence[str],
        names: Sequence[Name] = (),
        where: Where = everywhere,
    ) -> None:
        for role in set(roles) - set(ROLES):
            raise ValueError(
                f"There is no role {role!r}. The roles are {', '.join(sorted(ROLES))}."
            )
        super().__init__(context, f"{' or '.join(roles)} {any_of(names)}".strip(), where)
        self.on_screen = False
        self.answer: dict[str, Any] = {}
        self._roles, self._names = roles, names
        self._queried_state: tuple[Frame, int] | None = None
        self._change_time = self._next_query_time = 0.0

    @property
    def has_tree(self) -> bool:
        """Whether the application had a tree at the last query, even if it did not answer."""
        return "problem" not in self.answer or "silent" in self.answer

    def region(self, frame: Frame) -> Box | None:
        return self._where(frame)

    def find(self, frame: Frame) -> list[Box]:
        return [*self.find_matches(frame)]

    def find_matches(self, frame: Frame, *, may_be_covered: bool = False) -> list[Element]:
        """With `may_be_covered`, elements behind a dialog count if no other does."""
        elements = self.list_candidates(frame)
        visible = [element for element in elements if not element.covered]
        elements = visible or (elements if may_be_covered else [])
        matches = filter_by_name(elements, self._names) if self._names else elements
        return filter_nearest(self._where(frame), matches)

    def list_candidates(self, frame: Frame) -> list[Element]:
        """Return all elements in the region whose names could match."""
        self._query(frame)
        return self._filter_answer(frame)

    def list_covered(self) -> list[Element]:
        """Return the matches of the last query that are behind a dialog or menu."""
        elements = self._filter_answer(self._queried_state[0]) if self._queried_state else []
        return [element for element in elements if element.covered]

    def _filter_answer(self, frame: Frame) -> list[Element]:
        region = self._where(frame)
        elements = [
            e for e in map(Element, self.answer.get("found", [])) if is_in_region(region, e)
        ]
        return [e for e in elements if not self._names or filter_by_name([e], self._names)]

    def doubt(self, frame: Frame) -> Miss | None:
        if problem := self.answer.get("problem"):
            return Miss([f"cannot tell: {problem}"])
        if covered := self.list_covered():
            cause = f"a dialog or menu covers {quoted(covered[0])}. Close that first"
            return Miss([cause], self.region(frame), covered, "hidden")
        return None

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        if miss := self.doubt(frame):
            return miss
        others = ElementLookup(self.context, self._roles).list_candidates(frame)
        nearest = phrases.nearest([phrases.Text(element) for element in others], self._names)
        seen = (
            f"nearest: {', '.join(map(quoted, nearest))}"
            if nearest
            else "none with that role is showing"
        )
        return Miss([seen], self.region(frame), nearest[:1], "not a match")

    def _query(self, frame: Frame) -> None:
        context, now = self.context, self.context.clock.now
        idle_until = min(self._next_query_time, context.activity.deadline)
        if self._queried_state != (frame, context.frames.inputs):
            self._queried_state, self._change_time = (frame, context.frames.inputs), now()
        elif self._change_time + _IDLE_AFTER_S < now() < idle_until:
            return
        start_time = now()
        self.answer = query_tree(
            context,
            self.what,
            lambda timeout: context.elements.find_elements(
                ElementQuery(self._roles, self._may_match, timeout=timeout)
            ),
        )
        self._next_query_time = now() + min(max((now() - start_time) / _IDLE_SHARE, 0.25), 3)

    def _may_match(self, name: str) -> bool:
        return not self._names or match_name(name, self._names, "") is not None
