"""Events are what users send. These modules hold their models, the rules of their fields, and their schemas."""

from normfusion.events.models import Endorsement, Erasure, Event, Retraction, Testimony, Tombstone

__all__ = ["Endorsement", "Erasure", "Event", "Retraction", "Testimony", "Tombstone"]
