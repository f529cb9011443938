"""Turning an exception into what a run's record says about it."""

import linecache
import traceback
from pathlib import Path

from ok_protocol.masking import mask_evidence
from ok_protocol.origins import WORKER, is_project_file
from ok_protocol.runs import Failure
from ok_protocol.text import shorten
from ok_worker.errors import ContractError

_OURS = (WORKER, "<frozen importlib")
_HINTS = {
    EOFError: "A task has no keyboard to read with input(); pass values as params.",
    SystemExit: "Return from run(), or raise an exception, in place of sys.exit().",
}


def _quoted(text: str, limit: int) -> str:
    return shorten(mask_evidence(text), limit)


def brief(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:  # noqa: BLE001 (project code)
        text = ""
    if isinstance(error, SyntaxError) and error.filename:
        text = f"{error.msg} ({Path(error.filename).name}, line {error.lineno})"
    text = text or locate(error).source or ""
    parts = [f"{type(error).__name__}: {text}".strip(": "), _HINTS.get(type(error))]
    return _quoted(". ".join(filter(None, parts)), 2000)


def format_traceback(error: BaseException) -> str:
    """The traceback without the runtime's own frames, unless the fault looks like ours."""
    report = traceback.TracebackException.from_exception(error)
    deliberate = type(error).__module__.startswith("ok_") or isinstance(
        error, ValueError | SyntaxError | ImportError
    )
    if deliberate or not (report.stack and report.stack[-1].filename.startswith(_OURS)):
        report.stack[:] = [
            frame
            for frame in report.stack
            if not (frame.filename.startswith(_OURS) or frame.name == "import_module")
        ]
    return _quoted("".join(report.format()), 20_000)


def locate(error: BaseException) -> Failure:
    """The innermost line of project code that the error passed through."""
    places = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return Failure(
            file=error.filename, line=error.lineno, source=_quoted((error.text or "").strip(), 300)
        )
    if isinstance(error, ContractError) and error.code:
        places.append((error.code.co_filename, error.code.co_firstlineno))
    for file, line in reversed(places):
        if is_project_file(file):
            return Failure(
                file=file, line=line, source=_quoted(linecache.getline(file, line).strip(), 300)
            )
    return Failure()
