"""Calling a method by name with arguments from the wire."""

import functools
import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar

import anyio
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    create_model,
)
from pydantic_core import to_jsonable_python

from ok_protocol.errors import Code, Refusal
from ok_protocol.masking import mask_document
from ok_protocol.text import problems, suggest

log = logging.getLogger(__name__)

Call = Callable[[str, Mapping[str, Any]], Awaitable[Any]]
T = TypeVar("T")

MAX_WAIT, CALL_LIMIT = 50, 55  # some clients cancel a call at 60 s

# Some clients send a list or an object as a string of JSON.
Parsed = Annotated[T, BeforeValidator(lambda v: json.loads(v) if isinstance(v, str) else v)]
WaitSeconds = Annotated[
    float,
    Field(ge=0, description=f"Seconds to hold the call until the run ends, at most {MAX_WAIT}."),
    AfterValidator(lambda seconds: min(seconds, MAX_WAIT)),
]
Region = Annotated[
    Parsed[list[int]],
    Field(min_length=4, max_length=4, description="[x, y, width, height] in the target's pixels."),
]


def offered(service: type) -> dict[str, Callable[..., Awaitable[Any]]]:
    """A service's operations: its public methods, in the order of its source."""
    return {name: member for name, member in vars(service).items() if not name.startswith("_")}


@functools.cache
def arguments_of(method: Callable[..., Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {
        p.name: (p.annotation, ... if p.default is p.empty else p.default)
        for p in list(inspect.signature(method).parameters.values())[1:]
    }
    return create_model(method.__name__, __config__={"extra": "forbid"}, **fields)


def too_slow(tool: str) -> Refusal:
    return Refusal(
        Code.BUSY,
        f"{tool} had no answer within {CALL_LIMIT} s, and may still be at work. "
        "See get_runtime_status before you call it again.",
    )


async def in_time(
    call: Call, tool: str, arguments: Mapping[str, Any], seconds: float = CALL_LIMIT
) -> Any:
    """A tool's result, before its client gives up. Waits for a run end by themselves, sooner."""
    with anyio.move_on_after(seconds):
        return await call(tool, arguments)
    raise too_slow(tool)


def dispatcher(services: Iterable[object], on_call: Callable[[], None]) -> Call:
    """A function that validates a call, makes it, and returns its result as masked JSON values."""
    table = {name: (s, method) for s in services for name, method in offered(type(s)).items()}

    async def call(name: str, arguments: Mapping[str, Any]) -> Any:
        on_call()
        if name not in table:
            raise Refusal(Code.BAD_ARGUMENT, f"No operation {name!r}. {suggest(name, table)}")
        service, method = table[name]
        try:
            valid = arguments_of(method).model_validate(arguments)
        except ValidationError as error:
            raise Refusal(Code.BAD_ARGUMENT, f"Call {name} again. {problems(error)}") from None
        try:
            return mask_document(to_jsonable_python(await method(service, **dict(valid))))
        except Refusal:
            raise
        except Exception as error:
            log.exception("%s failed", name)
            message = f"{name} failed with {error!r}. See logs/supervisor.log."
            raise Refusal(Code.INTERNAL, message) from error

    return call
