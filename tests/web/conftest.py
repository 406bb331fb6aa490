import pytest

from normfusion.local import servers
from normfusion.local.process import HOST, free_port


@pytest.fixture
def serve(tmp_path):
    """Starts `normfusion serve` for a pipeline, and gives the process, with its `url`."""
    started = []

    def start(pipeline, **settings):
        port = free_port()
        started.append(process := servers.page(tmp_path / f"serve-{port}.log", pipeline.variables(**settings), port))
        process.start()
        process.url = f"http://{HOST}:{port}"
        return process

    yield start
    for process in started:
        output = process.output()
        process.stop(9)
        assert "Traceback" not in output
