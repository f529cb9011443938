import contextlib

import pytest

from support.schedules import WebHook


@pytest.fixture
def hook():
    with contextlib.closing(WebHook()) as hook:
        yield hook
