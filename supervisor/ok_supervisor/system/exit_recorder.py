"""Run as a program, on Linux: start an application, and record its exit code.

Only a parent gets an exit code, and an application on the user's desktop outlives the supervisor
that launched it. Standard input has the request, and standard output gets the pid or the error.
"""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

assert sys.platform == "linux"


def main() -> None:
    command, cwd, environment, status_path = json.load(sys.stdin)
    try:
        application = subprocess.Popen(
            command,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            start_new_session=True,
        )
    except OSError as error:
        print(json.dumps(str(error)))
        return
    print(application.pid, flush=True)
    os.closerange(0, 3)
    # Recorded before it is reaped, so that the file is complete once the process is gone.
    if result := os.waitid(os.P_PID, application.pid, os.WEXITED | os.WNOWAIT):
        code = result.si_status if result.si_code == os.CLD_EXITED else -result.si_status
        with contextlib.suppress(OSError):
            Path(status_path).write_text(json.dumps({application.pid: code}))
    application.wait()


if __name__ == "__main__":
    main()
