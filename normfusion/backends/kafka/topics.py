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
        # Kafka deletes whole segments, so a record's bytes outlast it by as long as a segment stays open.
        fortnight = {"retention.ms": str(14 * _DAY_MS), "segment.ms": str(_DAY_MS)}
        until_purged = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
        until_purged["segment.ms"] = str(_DAY_MS // 4)
        self.testimony = Topic(settings.scoped("testimony"), initial=fortnight)
        self.rejected = Topic(settings.scoped("testimony-rejected"), initial=fortnight)
        self.log = Topic(
            settings.scoped("testimony-by-frame"),
            required=until_purged | {"message.timestamp.type": "LogAppendTime"},  # the broker's clock caps expiry
        )
        self.checkpoints = Topic(
            settings.scoped("normfusion-checkpoints"), required=until_purged | {"flush.messages": "1"}
        )
        self.changes, self.rulings = self.changelogs = [
            Topic(
                settings.scoped(name),
                required={"cleanup.policy": "compact", "max.message.bytes": str(_LARGEST_FLIP)},
                initial={"min.compaction.lag.ms": str(7 * _DAY_MS)},
            )
            for name in ("norm-changes", "rulings")
        ]
        self.following_log = [*self.changelogs, self.checkpoints]
        """These have the log's partitions, and hold what was made from it."""
        self.offsets = Topic(
            settings.scoped("normfusion-offsets"),
            required={"cleanup.policy": "compact"},
            initial={"segment.bytes": str(4 << 20)},  # it is read whole, and the newest segment is never compacted
        )
        self.group = settings.scoped("normfusion")
        """This is the workers' consumer group."""
