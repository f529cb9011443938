"""The worker process. Only a supervisor starts it."""

import os
import sys
import traceback

from ok_protocol.startup import importing


def main() -> None:
    if sys.platform == "linux":
        from ok_worker.process.reaper import fork_under_reaper

        fork_under_reaper()

    with importing():
        from ok_protocol.messages import Welcome
        from ok_worker.process import output
        from ok_worker.process.loop import Loop

    welcome = Welcome.model_validate_json(sys.stdin.buffer.read())
    output.take_over()
    status = 1
    try:
        Loop(welcome).run()
        status = 0
    except BaseException:  # noqa: BLE001 (told to the supervisor, on the way out)
        traceback.print_exc(file=sys.__stderr__)
    finally:
        os._exit(status)  # a thread that a task left running must not keep us alive


if __name__ == "__main__":
    main()
