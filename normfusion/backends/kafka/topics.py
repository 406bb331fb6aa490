"""This module holds the pipeline's names in Kafka, and what each topic must be like."""

from dataclasses import dataclass, field

from normfusion.settings import Settings

_DAY_MS = 86_400_000
_LARGEST_FLIP = 4 << 20  # it spells out its frame three times, and a frame key can pass half a megabyte


@dataclass(frozen=True)
class Topic:
    name: str
    required: dict[str, str] = field(default_factory=dict)
    """These configs are set on the topic even if it exists."""
    initial: dict[str, str] = field(default_factory=dict)
    """These are set only when it is created, and the operator may change them."""


class Topics:
    def __init__(self, settings: Settings) -> None:
        month = {"retention.ms": str(30 * _DAY_MS)}
        self.testimony = Topic(settings.scoped("testimony"), initial=month)
        self.rejected = Topic(settings.scoped("testimony-rejected"), initial=month)
        self.log = Topic(
            settings.scoped("testimony-by-frame"),
            required={"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"},
        )
        self.changes, self.rulings = self.changelogs = [
            Topic(
                settings.scoped(name),
                required={"cleanup.policy": "compact", "max.message.bytes": str(_LARGEST_FLIP)},
                initial={"min.compaction.lag.ms": str(7 * _DAY_MS)},
            )
            for name in ("norm-changes", "rulings")
        ]
        self.offsets = Topic(
            settings.scoped("normfusion-offsets"),
            required={"cleanup.policy": "compact"},
            initial={"segment.bytes": str(4 << 20)},  # it is read whole, and the newest segment is never compacted
        )
        self.group = settings.scoped("normfusion")
        """This is the workers' consumer group."""
