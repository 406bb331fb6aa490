import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from normfusion.local import servers as local
from normfusion.local.process import HOST, free_port

pytest.register_assert_rewrite("tests.support", "tests.faults")

from tests.support.pipeline import Pipeline  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="of the fault suite's load and choices")


def pytest_terminal_summary(terminalreporter):
    passed = terminalreporter.stats.get("passed", [])
    if survived := Counter(value for report in passed for name, value in report.user_properties if name == "fault"):
        kinds = ", ".join(f"{name} x{count}" for name, count in sorted(survived.items()))
        terminalreporter.write_line(f"{survived.total()} faults survived: {kinds}")


@pytest.fixture(scope="session", autouse=True)
def no_settings_from_outside():
    for name in [name for name in os.environ if name.startswith("NORMFUSION_")]:
        del os.environ[name]


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Real ones: Kafka's address and Redis's URL."""
    folder, kafka_port, redis_port = tmp_path_factory.mktemp("servers"), free_port(), free_port()
    quick_cleaner = {"log.cleaner.backoff.ms": 500}
    processes = [local.kafka(folder / "kafka", kafka_port, free_port(), quick_cleaner), local.redis(folder, redis_port)]
    try:
        for process in processes:
            process.start()
        yield f"{HOST}:{kafka_port}", f"redis://{HOST}:{redis_port}"
    finally:
        for process in processes:
            process.stop(signal.SIGKILL)


@pytest.fixture
def idle(servers, tmp_path):
    """A namespace of its own, with no worker yet."""
    pipeline = Pipeline(*servers, tmp_path)
    yield pipeline
    pipeline.close()


@pytest.fixture
def pipeline(idle):
    idle.start_worker()
    return idle


@pytest.fixture(scope="module")
def common(servers, tmp_path_factory):
    """One running pipeline for a module's tests, each of which keeps to a population of its own."""
    pipeline = Pipeline(*servers, tmp_path_factory.mktemp("common"), policy="every")
    pipeline.start_worker()
    yield pipeline
    pipeline.close()


@pytest.fixture(scope="module")
def common_latest(servers, tmp_path_factory):
    pipeline = Pipeline(*servers, tmp_path_factory.mktemp("latest"))
    pipeline.start_worker()
    yield pipeline
    pipeline.close()


@pytest.fixture(scope="session")
def shared():
    """Public data sets and an independent reference, which are not ours to ship."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").exists():
        pytest.skip("the public data sets are not beside this checkout")
    return folder
