"""Each exception, where ok-script has it."""

from ok_worker.errors import (
    BackgroundError,
    CannotFindException,
    CaptureException,
    ExpectationFailed,
    FinishedException,
    InputError,
    TaskDisabledException,
    TemplateError,
    WaitFailedException,
)

__all__ = [
    "BackgroundError",
    "CannotFindException",
    "CaptureException",
    "ExpectationFailed",
    "FinishedException",
    "InputError",
    "TaskDisabledException",
    "TemplateError",
    "WaitFailedException",
]
