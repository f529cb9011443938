"""Starting a process quickly."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector off what is made here, which lasts as long as the process.

    Walking it again and again takes a fifth of the time to start, and half a second at the exit.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_on:
            gc.enable()
