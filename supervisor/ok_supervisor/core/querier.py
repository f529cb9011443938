"""Asking the worker a question, such as what is on the screen, in the arbiter's turn."""

import logging
from typing import Any

import anyio

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import Query
from ok_protocol.queries import Look, Question
from ok_supervisor.background import Background
from ok_supervisor.core.arbiter import Arbiter
from ok_supervisor.workers.manager import WorkerManager

log = logging.getLogger(__name__)

_QUERY_TIMEOUT = 120
_FROZEN_AFTER = 0.45  # twice this must be under a second
_READING_LIMIT = 30


class Querier:
    """Sends the queries of `Core` and its parts. Each runs to its end even if its caller hangs up."""

    def __init__(self, arbiter: Arbiter, workers: WorkerManager, tasks: Background) -> None:
        self._arbiter, self._workers, self._tasks = arbiter, workers, tasks

    def start(self, question: Question, *, fresh: bool = False) -> anyio.TaskHandle[Any]:
        """The handle's result is the answer, or else a `Refusal`, which is returned and not raised."""

        async def ask() -> Any:
            try:
                async with self._arbiter.query_turn():
                    limit = max(self._workers.limits.stall_timeout, _QUERY_TIMEOUT)
                    return await self._workers.query(Query(question=question, fresh=fresh), limit)
            except Refusal as refusal:
                return refusal
            except Exception as error:  # a fault of ours must not cost the agent its connection
                log.exception("The query %s failed", question.name)
                message = f"{question.name} failed with {error!r}. See logs/supervisor.log."
                return Refusal(Code.INTERNAL, message)

        return self._tasks.start_soon(ask)

    async def ask(self, question: Question, *, fresh: bool = False) -> Any:
        answer = await self.start(question, fresh=fresh)
        if isinstance(answer, Refusal):
            raise answer
        return answer

    async def look(self, look: Look) -> dict[str, Any] | None:
        """Like `ask`, but gives None as soon as the worker proves busy or frozen."""
        if self._arbiter.executing:
            return None
        query, workers, began = self.start(look), self._workers, anyio.current_time()
        while True:
            beats, frames = workers.shared.vitals.beats, workers.shared.vitals.frames
            with anyio.move_on_after(_FROZEN_AFTER):
                if not isinstance(answer := await query, Refusal):
                    return dict(answer)
                if answer.code is Code.BUSY:  # a trigger began just as we asked
                    return None
                raise answer
            # Reading text gives no sign of life.
            reading = workers.taken and anyio.current_time() - began < _READING_LIMIT
            replacing = workers.booting or (workers.worker and workers.worker.leaving)
            if frames and not (replacing or reading or workers.shared.vitals.beats != beats):
                return None
