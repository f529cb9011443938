"""The exceptions that task code meets."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ok_worker.box import Box


class FinishedException(Exception):
    """Raise it to end `run()` early, as a success."""


class ContractError(Exception):
    """A task is not written as the runner requires, or a hook reported failure.

    `function` is the hook at fault. The failure is located at its first line.
    """

    def __init__(self, message: str, function: object = None) -> None:
        super().__init__(message)
        self.code = getattr(function, "__code__", None)


class BackgroundError(Exception):
    """A thread, handler post, future or coroutine of the task failed. It fails the run."""


class CannotFindException(Exception):
    """A lookup that had to find something did not."""


class WaitFailedException(Exception):
    """A wait ran out of time."""


@dataclass(frozen=True)
class Miss:
    """Why a lookup found nothing: sentences for people, and places to draw on the frame."""

    seen: Sequence[str] = ()
    searched: Box | None = None
    nearest: Sequence[Box] = ()
    label: str | None = None  # what those are; without one, they are matches with their scores


class TaskDisabledException(BaseException):
    """The run was cancelled. Like KeyboardInterrupt, it passes through `except Exception`."""

    expected: str | None = None  # by the wait that it interrupted
    miss = Miss()


class ExpectationFailed(WaitFailedException, CannotFindException):
    """What a task waited for did not come about. `miss.seen` says what was there instead."""

    def __init__(self, message: str, expected: str, miss: Miss) -> None:
        super().__init__(message)
        self.expected, self.miss = expected, miss
        for line in miss.seen:
            self.add_note(f"  {line}")


class UnknownResult(ExpectationFailed):
    """A lookup can report neither a match nor absence. A wait continues, and a single look fails."""


class HiddenByDialog(UnknownResult):
    """There is no match, but a dialog or menu hides part of the region."""


class TemplateError(ValueError):
    """A feature, or the files that it comes from, cannot be used."""


class CaptureException(Exception):
    """The target cannot be seen just now."""


class DisplayError(CaptureException):
    """There is no display to work on, and waiting will not help."""


class InputError(Exception):
    """Input could not be delivered to the target."""


class DialogOpened(InputError):
    """Input was not sent, because a window opened after its target had been checked."""


class RunEndedError(InputError):
    """A thread tried to send input after its run had ended."""


class SecretError(LookupError):
    """A secret is in neither the environment nor the keyring."""


@contextlib.contextmanager
def suppress_missing_target() -> Iterator[None]:
    """Suppress `CaptureException`, as the target may have closed. A dead display is still an error."""
    try:
        yield
    except DisplayError:
        raise
    except CaptureException:
        pass
