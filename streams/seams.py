"""These are the parts of a worker that a test may replace, to make it crash at a step or lack a guard."""

from dataclasses import dataclass

from normfusion.backends.kafka.checkpoints import Checkpoints
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.redis.state import RedisState


@dataclass(frozen=True)
class Seams:
    producer: type[Producer] = Producer
    """The router and each partition write to Kafka through this."""
    state: type[RedisState] = RedisState
    """Each partition reads and writes Redis through this."""
    checkpoints: type[Checkpoints] = Checkpoints
    """Each partition writes and reads its checkpoints through this."""
    stuck_seconds: float = 120
    """A task that makes no move for this long is stuck. It is longer than all the deadlines of one round together."""
