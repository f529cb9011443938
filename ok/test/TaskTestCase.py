"""`TaskTestCase`, where ok-script has it."""

from ok_worker.testing.case import TaskTestCase

__all__ = ["TaskTestCase"]
