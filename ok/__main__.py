"""`python -m ok`, the same as the `ok` command."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts the project's folder first, where a file such as queue.py would break us.
    sys.path[:] = [entry for entry in sys.path[:1] if Path(entry) != Path.cwd()] + sys.path[1:]

    from ok_supervisor.cli.main import main

    main()
