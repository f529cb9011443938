"""A run's states, the moves between them, and its phases."""

from enum import IntEnum, StrEnum


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    STOPPING = "stopping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def terminal(self) -> bool:
        return not MOVES[self]


MOVES: dict[State, frozenset[State]] = {
    State.QUEUED: frozenset({State.RUNNING, State.STOPPING, State.FAILED, State.CANCELLED}),
    State.RUNNING: frozenset({State.STOPPING, State.SUCCEEDED, State.FAILED, State.CANCELLED}),
    # A reload that has begun still commits, so a stopping run can succeed.
    State.STOPPING: frozenset({State.SUCCEEDED, State.FAILED, State.CANCELLED}),
    State.SUCCEEDED: frozenset(),
    State.FAILED: frozenset(),
    State.CANCELLED: frozenset(),
}


class Phase(StrEnum):
    LOADING = "loading"
    PREPARING = "preparing"
    RESETTING = "resetting"
    VERIFYING_START = "verifying_start"
    RUNNING = "running"
    CLEANUP = "cleanup"
    RELOADING = "reloading"


class RetryBlocker(IntEnum):
    """Why repeating a failed attempt could repeat its effects. The worker sets it in shared memory."""

    NONE = 0
    INPUT_SENT = 1
    RUN_COMPLETED = 2
