"""What can go wrong, sorted by what to do about it. Every message is one line that a person can act on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from normfusion.results import Rejection


class NormfusionError(Exception):
    """The base of every error that normfusion raises on purpose."""


class InvalidEvent(NormfusionError, ValueError):
    """Never retry: the event breaks the contract. The message reads `field: cause`."""


class InvalidSettings(NormfusionError, ValueError):
    """Never retry: a setting cannot be used."""


class Unavailable(NormfusionError):
    """Retry later: a server is away or refuses for now."""

    def __init__(self, server: str, message: str) -> None:
        super().__init__(message)
        self.server = server


class Halted(NormfusionError):
    """Going on would give a wrong result. The message names the remedy."""


class Rejected(InvalidEvent):
    """Some of the events given were rejected."""

    def __init__(self, rejections: "list[Rejection]") -> None:
        first, more = rejections[0], len(rejections) - 1
        super().__init__(f"event {first.index}: {first.error}" + (f" (and {more:,} more)" if more else ""))
        self.rejections = rejections


class NotFound(NormfusionError, LookupError):
    """No one has testified on what was asked about. The message gives the nearest names."""


class InvalidQuestion(NormfusionError, ValueError):
    """Never retry: the question cannot be answered as it was put."""


class InvalidFile(NormfusionError, ValueError):
    """Never retry: a whole file, or its mapping, cannot be read as it is."""
