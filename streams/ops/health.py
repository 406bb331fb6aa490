"""Health is what is wrong with this worker right now. Each change is logged once, however many parts run into it."""

from normfusion.errors import Unavailable
from streams.ops import metrics
from streams.ops.logs import log


class Health:
    def __init__(self) -> None:
        self._errors: dict[str, Exception] = {}  # by the name of the part that met it
        for server in ("Kafka", "Redis"):
            metrics.PAUSED.labels(server).set_function(lambda server=server: server in self._causes())  # type: ignore[misc]
        metrics.STOPPED.set_function(lambda: sum(not isinstance(each, Unavailable) for each in self._errors.values()))

    def problems(self) -> list[str]:
        return list({_cause(error): str(error) or repr(error) for error in self._errors.values()}.values())

    def report(self, part: str, error: Exception) -> None:
        if _cause(error) not in self._causes():
            if isinstance(error, Unavailable):
                log.warning("paused: %s", error)
            else:
                expected = type(error).__module__.startswith("normfusion")
                log.error("stopped %s: %s", part, error, exc_info=None if expected else error)
        self._errors[part] = error

    def clear(self, part: str) -> None:
        """Note that the part works again."""
        if (error := self._errors.pop(part, None)) and _cause(error) not in self._causes():
            log.info("resumed: %s", f"{error.server} is back" if isinstance(error, Unavailable) else part)

    def forget(self, part: str) -> None:
        """Note that the part is no longer this worker's."""
        self._errors.pop(part, None)

    def _causes(self) -> set[str]:
        return set(map(_cause, self._errors.values()))


def _cause(error: Exception) -> str:
    return error.server if isinstance(error, Unavailable) else repr(error)
