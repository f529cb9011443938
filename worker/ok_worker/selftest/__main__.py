"""Run as a program: print one JSON line for each check. No line holds anything personal."""

import json
import tempfile
from pathlib import Path

from ok_worker.selftest.checks import Checks

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ok-doctor-") as folder:
        for result in Checks(Path(folder)).run():
            print(json.dumps(result), flush=True)
