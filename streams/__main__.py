"""`python -m streams` runs one worker, with its settings from the environment and normfusion.toml."""

import gc
import logging
import os
import sys

import uvloop

from normfusion.errors import NormfusionError
from normfusion.settings import Settings
from streams.ops import logs
from streams.seams import Seams
from streams.worker import Worker


def main(seams: Seams) -> None:
    status = 0
    try:
        settings = Settings.load()
    except NormfusionError as error:
        sys.exit(f"normfusion: {error}")
    logs.configure(settings)
    gc.freeze()
    gc.set_threshold(200_000)  # a batch makes many objects and no cycles
    try:
        uvloop.new_event_loop().run_until_complete(Worker(settings, seams).run())
    except NormfusionError as error:
        logs.log.error("stopped: %s", error)
        status = 1
    except Exception:
        logs.log.exception("stopped by an unexpected error")
        status = 1
    logging.shutdown()
    os._exit(status)  # Faust's thread, and tasks of aiokafka's, can outlive every deadline while Kafka is away


if __name__ == "__main__":
    main(Seams())
