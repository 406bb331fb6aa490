import pytest
import redis

from normfusion.local.process import HOST
from tests.faults.proxy import Proxy
from tests.faults.rig import Rig
from tests.faults.topologies import Servers


@pytest.fixture
def own(tmp_path):
    servers = Servers(tmp_path)
    yield servers
    servers.close()


@pytest.fixture
def make_rig(request, tmp_path):
    made = []

    def make(kafka, redis_url):
        seed = f"{request.config.getoption('seed')} {request.node.name}"
        made.append(Rig(kafka, redis_url, tmp_path, seed, lambda *pair: request.node.user_properties.append(pair)))
        return made[-1]

    yield make
    for rig in made:
        rig.close()


@pytest.fixture
def rig(own, make_rig, request):
    """Not yet begun. One Kafka unless the test asks for more, and one Redis behind a proxy."""
    kafka, brokers = own.kafka(getattr(request, "param", 1))
    store = own.redis()
    proxy = Proxy(store.port)
    rig = make_rig(kafka, proxy.url)
    rig.brokers, rig.store, rig.proxy = brokers, store, proxy
    rig.master = lambda: redis.Redis(HOST, store.port, decode_responses=True, retry=None)
    yield rig
    proxy.shutdown()
    proxy.server_close()
