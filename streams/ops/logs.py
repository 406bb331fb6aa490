"""This module holds the worker's log: one line for each entry, as text or JSON, on standard error."""

import json
import logging
from datetime import UTC, datetime

from normfusion.names.display import printable
from normfusion.settings import Settings

log = logging.getLogger("normfusion.worker")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": super().format(record)}
        return json.dumps(entry) if self._as_json else printable(" ".join(entry.values()))


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.log_format == "json"))
    # The libraries log every retry of an outage. The worker reports each change of state once.
    logging.basicConfig(handlers=[handler], level=logging.INFO if settings.log_level == "debug" else logging.CRITICAL)
    log.setLevel(settings.log_level.upper())
