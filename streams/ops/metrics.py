"""This module holds every metric that a worker serves at /metrics."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)

EVENTS = Counter("normfusion_events", "Records read from the testimony topic.")
NEW_ROWS = Counter("normfusion_testimonies", "Testimonies and retractions folded, once for each frame that they reach.")
REPEATS = Counter("normfusion_repeats", "Testimonies and retractions ignored because their id had been seen.")
REJECTIONS = Counter("normfusion_rejections", "Records sent to the testimony-rejected topic.")
FLIPS = Counter("normfusion_flips", "Flips published.")
RULINGS = Counter("normfusion_rulings", "Changes of ruling published.")
LAG = Gauge("normfusion_lag", "Records behind the end of a partition that this worker owns.", ["topic", "partition"])
BATCH_SECONDS = Histogram("normfusion_run_seconds", "From a batch's first read to its last flip.", buckets=_SECONDS)
DELAY_SECONDS = Histogram(
    "normfusion_delay_seconds", "From the timestamp of a batch's oldest event to its last flip.", buckets=_SECONDS
)
PAUSED = Gauge("normfusion_paused", "1 while a server is away or refuses.", ["server"])
STOPPED = Gauge("normfusion_stopped", "Parts of this worker that have stopped and need an operator.")
PURGE_REFUSED = Gauge("normfusion_purge_refused", "1 while Kafka will not delete what was erased.", ["partition"])
