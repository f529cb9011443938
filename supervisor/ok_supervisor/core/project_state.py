"""What the supervisor knows of its project. It imports no project code, so workers tell it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ok_protocol.messages import TaskInfo
from ok_protocol.settings import Settings


@dataclass(frozen=True)
class ProjectState:
    """The project as a worker last described it. `WorkerServices` replaces it; all else reads it."""

    loaded: bool = False  # until a worker has booted, the rest are defaults
    config: str | None = None
    settings: Settings = field(default_factory=Settings)
    tasks: Sequence[TaskInfo] = ()
    groups: Sequence[TaskInfo] = ()  # of global options
    locale: str = ""
    languages: Sequence[str] = ()
    language: str = ""  # the chosen of those
    paused: bool = False  # a task waits for a person
    pages: Mapping[str, str] = field(default_factory=dict)  # plugins' HTML, by their names
    notifications: Sequence[Mapping[str, object]] = ()
