"""The messages on the ZeroMQ link. A worker has at most one job at a time, and answers it once."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter

from ok_protocol.errors import Code
from ok_protocol.queries import Question
from ok_protocol.runs import Failure
from ok_protocol.settings import MAIN, Ocr, Settings, Target
from ok_protocol.states import Phase, State

MAX_MESSAGE_BYTES = 32 << 20
RECORDING = "recording.py"  # in the folder of the run that made it
GLOBAL_PREFIX = "global:"  # before a group's name, in place of a task's id

# Written to the output pipe after a run's last line, so that the record closes on a whole log.
END_OF_OUTPUT = b"\0ok-runtime: end of output\1"


class Message(BaseModel):
    model_config = ConfigDict(defer_build=True, ser_json_bytes="base64", val_json_bytes="base64")


class Welcome(Message):
    """Sent on the worker's standard input, where no other process can read the secret."""

    endpoint: str
    secret: str
    generation: int
    shared: str
    supervisor_pid: int


class RedactionRequest(Message):
    """The first line of the standard input of `ok_worker.process.redact`."""

    width: int
    ocr: Ocr
    secrets: list[str] = Field(repr=False)


class TaskInfo(Message):
    task_id: str
    name: str
    description: str = ""
    file_path: str | None = None
    kind: Literal["onetime", "trigger", "global"]
    plugin: str | None = None
    plugin_title: str | None = None
    enabled: bool = False
    options: dict[str, JsonValue] = {}
    option_help: dict[str, str] = {}
    option_choices: dict[str, list[JsonValue]] = {}
    secret_options: list[str] = []
    invalid_options: list[str] = []  # as saved; `options` has their defaults
    paused: bool = False
    hidden: bool = False
    group: str | None = None
    instructions: str | None = None
    translations: dict[str, str] = {}  # of the texts above, into the project's language
    info: dict[str, JsonValue] = {}
    error: str | None = None  # why it cannot run
    failure: str | None = None  # of a trigger's last call


# Supervisor to worker


class Job(Message):
    id: int = 0
    display: dict[str, str] = {}  # the environment variables that select the private display
    environment: dict[str, str] | None = Field(
        default=None, repr=False
    )  # a command's, in place of ours
    fresh: bool = False  # every task must be as it is on disk, as for a new supervisor


class Boot(Job):
    type: Literal["boot"] = "boot"
    config: str | None
    found_before: str | None = None  # the config that an earlier worker found, if none is named
    secrets: dict[str, bool] = Field(default={}, repr=False)  # whether each may be on screen


class Attempt(Job):
    type: Literal["attempt"] = "attempt"
    directory: str = ""
    number: int = 1
    file_path: str | None = None
    source: bytes = b""
    task_id: str | None = None
    act: list[str] | None = None  # lines of task code, in place of a task
    person: Literal["control", "record"] | None = None  # in place of a task, a person's gestures
    hooks: bool = True
    exit_after: Literal["never", "as_saved", "always"] = "never"  # see "Exit After Task"
    until_stopped: bool = False  # call a trigger again and again
    restart: bool = False  # close the applications that we launched, first
    retry: bool = False  # it gets a new worker, and anew whichever applications we launched
    target: str = MAIN  # for `act`
    params: dict[str, JsonValue] = {}

    @staticmethod
    def failure_frame(number: int) -> str:
        """The name, in the run's folder, of the picture that an attempt leaves when it fails."""
        return "failure.png" if number == 1 else f"failure-{number}.png"

    @staticmethod
    def result_file(number: int) -> str:
        """The name of the file that keeps a result which is too large for the record."""
        return "result.json" if number == 1 else f"result-{number}.json"


class Reload(Job):
    type: Literal["reload"] = "reload"
    task_ids: list[str] | None


class Query(Job):
    """A short job with no run record."""

    type: Literal["query"] = "query"
    question: Question


class Cancel(Message):
    type: Literal["cancel"] = "cancel"
    id: int


class Triggers(Message):
    type: Literal["triggers"] = "triggers"
    on: bool
    display: dict[str, str] = {}


class LaunchFailed(Message):
    type: Literal["launch_failed"] = "launch_failed"
    reason: str


class Response(Message):
    type: Literal["response"] = "response"
    id: int
    value: JsonValue = None
    refused: Refused | None = None


class Resume(Message):
    """Let a task that has paused go on."""

    type: Literal["resume"] = "resume"


class DumpStack(Message):
    type: Literal["dump_stack"] = "dump_stack"


class Exit(Message):
    type: Literal["exit"] = "exit"


# Worker to supervisor


class Hello(Message):
    type: Literal["hello"] = "hello"
    pid: int


class LaunchWanted(Message):
    type: Literal["launch_wanted"] = "launch_wanted"
    target: str
    command: list[str]
    secret_names: list[str]  # that the loaded code refers to


class RunWanted(Message):
    type: Literal["run_wanted"] = "run_wanted"
    task_id: str


class Request(Message):
    """The worker waits for the `Response` that has the same id."""

    id: int = 0


class DisplayWanted(Request):
    type: Literal["display_wanted"] = "display_wanted"
    target: Target


class CloseWanted(Request):
    """End an application that we launched. The answer is whether there was one."""

    type: Literal["close_wanted"] = "close_wanted"
    target: str


class Gesture(Message):
    """One thing that a person does in the console's picture of the target."""

    kind: Literal["click", "double_click", "drag", "scroll", "key", "type"]
    at: tuple[int, int] = (0, 0)
    to: tuple[int, int] = (0, 0)
    button: Literal["left", "middle", "right"] = "left"
    count: int = Field(default=0, ge=-100, le=100)  # notches of the wheel, upwards
    text: str = Field(default="", max_length=10_000, repr=False)  # or a key, such as "ctrl+s"


class GesturesWanted(Request):
    """The answer is the person's next gestures, or None once they have let go."""

    type: Literal["gestures_wanted"] = "gestures_wanted"
    code: str  # the recording so far
    trouble: str | None  # why the last gesture was not sent


class SecretWanted(Request):
    type: Literal["secret_wanted"] = "secret_wanted"
    name: str


class SecretInUse(Request):
    type: Literal["secret_in_use"] = "secret_in_use"
    value: str = Field(repr=False)
    name: str | None = None
    on_screen: bool = True


class StoredSecretsRequest(Request):
    """The answer is the values of those `names` that the keyring gives without a prompt."""

    type: Literal["stored_secrets_request"] = "stored_secrets_request"
    names: list[str]


class Tasks(Message):
    """The registered tasks, sent whenever they change."""

    type: Literal["tasks"] = "tasks"
    tasks: list[TaskInfo]
    groups: list[TaskInfo] = []  # of global options
    locale: str = ""
    languages: list[str] | None = None  # that a person may choose; None if they are as before
    language: str | None = None  # the chosen
    paused: bool = False
    pages: dict[str, str] | None = None  # plugins' HTML by their names; None if it is as before


class Notification(Message):
    type: Literal["notification"] = "notification"
    title: str
    text: str
    error: bool
    # A task's own message, a trigger's first failure, or its failing for good.
    kind: Literal["message", "failure", "failing"] = "message"


class Reply(Message):
    pass


class Ready(Reply):
    type: Literal["ready"] = "ready"
    settings: Settings
    config: str | None  # the one that was found, if none was named


class Refused(Reply):
    type: Literal["refused"] = "refused"
    code: Code
    message: str


class Outdated(Reply):
    """The job was not begun, because only a fresh worker would do it right."""

    type: Literal["outdated"] = "outdated"
    reason: str


class Answer(Reply):
    type: Literal["answer"] = "answer"
    value: JsonValue


class Outcome(Reply):
    type: Literal["outcome"] = "outcome"
    state: State
    phase: Phase | None = None
    error: str | None = None
    failure: Failure | None = None
    result: JsonValue = None
    notes: list[str] = []
    params: dict[str, JsonValue] | None = None  # as they may be recorded, once the task has said
    stale_sources: list[str] = []
    exit_after: bool = False  # the task asks for the supervisor to end
    file_path: str | None = None
    source_sha256: str | None = None


class Failing(Message):
    """Sent before a failed attempt's cleanup, which may never end."""

    type: Literal["failing"] = "failing"
    outcome: Outcome


ToWorker = (
    Boot
    | Attempt
    | Reload
    | Query
    | Cancel
    | Triggers
    | LaunchFailed
    | Response
    | Resume
    | DumpStack
    | Exit
)
ToSupervisor = (
    Hello
    | LaunchWanted
    | RunWanted
    | DisplayWanted
    | CloseWanted
    | GesturesWanted
    | SecretWanted
    | SecretInUse
    | StoredSecretsRequest
    | Tasks
    | Notification
    | Failing
    | Ready
    | Refused
    | Outdated
    | Answer
    | Outcome
)

_LATE = ConfigDict(defer_build=True, val_json_bytes="base64")  # each side reads only one of these
TO_WORKER: TypeAdapter[ToWorker] = TypeAdapter(
    Annotated[ToWorker, Field(discriminator="type")], config=_LATE
)
TO_SUPERVISOR: TypeAdapter[ToSupervisor] = TypeAdapter(
    Annotated[ToSupervisor, Field(discriminator="type")], config=_LATE
)


def encode(generation: int, message: Message) -> list[bytes]:
    """The frames of one message: the worker's generation, then JSON."""
    return [str(generation).encode(), message.model_dump_json().encode()]
