from functools import partial
from types import SimpleNamespace

import pytest

from normfusion.testing import BlockingMemoryClient, MemoryClient


def in_memory(**settings):
    return SimpleNamespace(
        client=partial(MemoryClient, **settings), blocking_client=partial(BlockingMemoryClient, **settings)
    )


@pytest.fixture(params=["real", "memory"])
def every(request):
    return request.getfixturevalue("common") if request.param == "real" else in_memory(policy="every")


@pytest.fixture(params=["real", "memory"])
def latest(request):
    return request.getfixturevalue("common_latest") if request.param == "real" else in_memory()


@pytest.fixture
def client(every):
    with every.blocking_client() as client:
        yield client
