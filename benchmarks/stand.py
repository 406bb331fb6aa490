"""Throwaway servers for a benchmark."""

import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from normfusion.local import servers
from normfusion.local.process import HOST, free_port
from tests.support.pipeline import Pipeline


@contextmanager
def stand():
    """Gives a context manager for a fresh pipeline on them. As in the race, Redis keeps nothing on disk."""
    with ExitStack() as stack:
        folder, kafka, redis = Path(stack.enter_context(TemporaryDirectory())), free_port(), free_port()
        broker = servers.kafka(folder / "kafka", kafka, free_port(), jvm=["-Xmx1g"])
        for process in broker, servers.redis(folder, redis, "--appendonly", "no"):
            stack.callback(process.stop, signal.SIGKILL)
            process.start()

        @contextmanager
        def new_pipeline(**settings):
            pipeline = Pipeline(f"{HOST}:{kafka}", f"redis://{HOST}:{redis}", folder, partitions=4, **settings)
            try:
                yield pipeline
            finally:
                for worker in pipeline.workers:
                    worker.stop(signal.SIGKILL)
                pipeline.redis.flushall()

        yield new_pipeline
