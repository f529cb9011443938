"""The pytest plugin. pytest loads it into every session, so it imports little until it is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from ok_worker.loading.plugin_imports import enable_plugin_imports

if TYPE_CHECKING:
    from ok_worker.testing.harness import Harness


def pytest_configure() -> None:
    enable_plugin_imports()  # before a test module imports a plugin's task


@pytest.fixture
def ok_harness(pytestconfig: pytest.Config) -> Iterator[Harness]:
    """An `ok.test.Harness` for the project in pytest's root folder."""
    from ok_worker.loading.config import default_reference
    from ok_worker.testing.harness import Harness

    folders = [pytestconfig.rootpath, *pytestconfig.rootpath.parents[:1]]
    configured = filter(default_reference, folders)
    harness = Harness(root=next(configured, pytestconfig.rootpath))
    yield harness
    harness.close()
