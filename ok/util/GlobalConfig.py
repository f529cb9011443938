"""`create_basic_options`, where ok-script has it."""

from ok_worker.context.global_options import create_basic_options

__all__ = ["create_basic_options"]
