import os

import pytest

from tests.chaos.store import Store


@pytest.fixture
def store(tdengine):
    """CHAOS_STORE_CONTROL is to tests what `--store-control` is to `make chaos`."""
    with Store(tdengine, os.environ.get("CHAOS_STORE_CONTROL")) as running:
        yield running
