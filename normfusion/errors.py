"""This module holds what can go wrong, sorted by what to do about it.

Every message is one line that a person can act on.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Rejection:
    """A rejection names an event that did not count."""

    index: int
    """This is its place among the events given, from 0."""
    error: str
    """This is the field and the cause."""


class NormfusionError(Exception):
    """This is the base of every error that normfusion raises on purpose."""

    ids: Sequence[str] = ()
    """After a failed `send` or `wait`, these are the ids of the events that may have counted. No others have."""


class InvalidEvent(NormfusionError, ValueError):
    """Never retry: the event breaks the contract. The message reads `field: cause`."""


class InvalidSettings(NormfusionError, ValueError):
    """Never retry: a setting cannot be used."""


class Unavailable(NormfusionError):
    """Retry later: a server is away or refuses for now."""

    def __init__(self, server: str, message: str) -> None:
        super().__init__(message)
        self.server = server

    def after_sending(self, ids: Sequence[str]) -> "Unavailable":
        """Return this error, saying that the events with these ids may have counted."""
        if not ids:
            return self
        events = f"the event {ids[0]!r}" if len(ids) == 1 else f"the {len(ids):,} events from {ids[0]!r} to {ids[-1]!r}"
        error = Unavailable(self.server, f"{self}; {events} may have counted, so send again under the same ids")
        error.ids = ids
        return error


class Halted(NormfusionError):
    """Going on would give a wrong result. The message names the remedy."""


class Rejected(InvalidEvent):
    """Some of the events given were rejected."""

    def __init__(self, rejections: list[Rejection]) -> None:
        first, more = rejections[0], len(rejections) - 1
        super().__init__(f"event {first.index}: {first.error}" + (f" (and {more:,} more)" if more else ""))
        self.rejections = rejections


class NotFound(NormfusionError, LookupError):
    """No one has testified on what was asked about. The message gives the nearest names."""


class InvalidQuestion(NormfusionError, ValueError):
    """Never retry: the question cannot be answered as it was put."""


class InvalidFile(NormfusionError, ValueError):
    """Never retry: a whole file, or its mapping, cannot be read as it is."""
