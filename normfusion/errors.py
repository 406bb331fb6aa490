"""What can go wrong, sorted by what to do about it. Every message is one line that a person can act on."""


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
