"""Learn what a population believes is obligatory, optional or forbidden, from a stream of testimony."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from normfusion.analysis.reliability import as_reliable_as_me
    from normfusion.client.blocking import BlockingClient
    from normfusion.client.client import Client
    from normfusion.errors import (
        Halted,
        InvalidEvent,
        InvalidQuestion,
        InvalidSettings,
        NormfusionError,
        NotFound,
        Rejected,
        Rejection,
        Unavailable,
    )
    from normfusion.events.models import Endorsement, Erasure, Retraction, Testimony
    from normfusion.fusion import Evidence, fuse
    from normfusion.names.keys import frame_key
    from normfusion.results import Flip, Frame, Permission, Receipt, Recency, RulingChange
    from normfusion.settings import Settings

__all__ = [
    "BlockingClient",
    "Client",
    "Endorsement",
    "Erasure",
    "Evidence",
    "Flip",
    "Frame",
    "Halted",
    "InvalidEvent",
    "InvalidQuestion",
    "InvalidSettings",
    "NormfusionError",
    "NotFound",
    "Permission",
    "Receipt",
    "Recency",
    "Rejected",
    "Rejection",
    "Retraction",
    "RulingChange",
    "Settings",
    "Testimony",
    "Unavailable",
    "as_reliable_as_me",
    "frame_key",
    "fuse",
]

# A name is imported on first use, from the first of these that has it, so that a command loads only what it needs.
_MODULES = [
    "errors",
    "names.keys",
    "results",
    "settings",
    "events",
    "client.client",
    "client.blocking",
    "fusion",
    "analysis.reliability",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"normfusion.{module}"), name, None):
                globals()[name] = found
                return found
    raise AttributeError(f"module 'normfusion' has no attribute {name!r}")
