"""`ok.device.interaction`, as ok-script also spells it."""

from ok.device.interaction import *  # noqa: F403
