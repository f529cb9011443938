"""Testing tasks on screenshots and on recorded runs, with no display."""

from ok.test.TaskTestCase import TaskTestCase
from ok_worker.testing.harness import Harness
from ok_worker.testing.replay import assert_replays, replay

__all__ = ["Harness", "TaskTestCase", "assert_replays", "replay"]
