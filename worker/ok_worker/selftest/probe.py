"""A window of our own, in a process of its own, that tells what input it got.

It is one colour, with a white square in its top-left corner, a text field and a button. Each line
on its standard input is a JSON request, and it answers each with its state.
"""

import json
import secrets
import subprocess
import sys
from typing import Any

from ok_worker.box import Box

SIZE = 320, 200
MARKER, FIELD, BUTTON = Box(0, 0, 10, 10), Box(20, 130, 280, 26), Box(20, 90, 100, 26)
BUTTON_NAME = "Probe"


class ProbeWindow:
    """Owns that process."""

    def __init__(self) -> None:
        self.title = f"ok doctor {secrets.token_hex(4)}"
        module = f"{__package__}.probe_{'windows' if sys.platform == 'win32' else 'tk'}"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, self.title],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.ask()

    def ask(self, **request: Any) -> dict[str, Any]:
        """A request may have `colour` (RGB), `place` (x, y), `clear` and `front`.

        The state has `clicks`, `text`, `keys` (as the platform codes them) and `activations`.
        """
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        requests.write(json.dumps(request).encode() + b"\n")
        requests.flush()
        if not (line := answers.readline()):
            needs = "" if sys.platform == "win32" else " It needs Tk (Debian: python3-tk)."
            raise LookupError(f"Our own window did not open.{needs}")
        return dict(json.loads(line))

    def close(self) -> None:
        try:
            self._process.communicate(timeout=5)  # it leaves at the end of its input
        except subprocess.TimeoutExpired:
            self._process.kill()
