"""Task code as the runtime sees it: compiling it, quoting it, and which line of it is running."""

import contextlib
import importlib.util
import json
import linecache
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, FrameType

from ok_protocol.masking import find_secret_names
from ok_protocol.origins import WORKER
from ok_protocol.quoting import quotable_line, quotable_lines

_compiled: dict[str, bytes] = {}  # in full, which the lines that tracebacks quote are not
_files_with_coroutines: set[str] = set()


def compile_source(source: bytes, path: str, mode: str = "exec") -> CodeType:
    try:
        code = compile(source, path, mode, dont_inherit=True)
    except SyntaxError as error:
        error.text = error.text and quotable_line(error.text)
        raise
    # Tracebacks should show the lines that ran, even if the file has been edited since.
    linecache.cache[path] = (len(source), None, quotable_lines(source), path)
    _compiled[path] = source
    if b"async " in source:
        _files_with_coroutines.add(path)
    return code


def list_secret_names() -> list[str]:
    """Return the names of the secrets that the project code compiled so far asks for."""
    return sorted({name for source in _compiled.values() for name in find_secret_names(source)})


def is_quoted_in_project(text: str) -> bool:
    """Return whether any project code compiled so far has `text` as a string literal."""
    return _has_literal(_compiled, text)


def defines_coroutines() -> bool:
    """Return whether any project code compiled so far has an `async def`."""
    return bool(_files_with_coroutines)


def calling_line() -> tuple[str, int]:
    """The innermost line on the stack that is not ours."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (
        frame.f_code.co_filename.startswith(WORKER) or frame.f_globals is vars(contextlib)
    ):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


def at_line() -> str:
    """That line, for the middle of a note."""
    file, line = calling_line()
    return f" at {Path(file).name}:{line}"


def spelled_out(text: str) -> bool:
    """Whether a project file on the stack has this text between quotes."""
    files = {frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)}
    return _has_literal(files & _compiled.keys(), text)


def _has_literal(files: Iterable[str], text: str) -> bool:
    sources = (importlib.util.decode_source(_compiled[f]) for f in files if f.endswith(".py"))
    literals = (repr(text), json.dumps(text, ensure_ascii=False))
    return any(literal in source for source in sources for literal in literals)
