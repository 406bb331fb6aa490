"""This module words what `erase`, `drop` and `rename` have done."""

from normfusion.cli.output import moment, plural
from normfusion.client.blocking import BlockingClient
from normfusion.errors import Unavailable
from normfusion.events.fields import now_ms
from normfusion.results import Affected


def extent(found: Affected) -> str:
    return f"{plural(found.testimonies, 'testimony', 'testimonies')} in {plural(found.frames, 'frame')}"


def copies(client: BlockingClient, *, is_purged: bool) -> str:
    """Say when Kafka's copies will be gone."""
    log = "The log has been purged." if is_purged else "The log will be purged within a day."
    try:
        kept = client.retention()
    except Unavailable:  # a producer need not have the right to see how topics are configured
        return f"{log} Events as they were sent stay until the input topic's retention ends."
    if kept.refusal:
        log = f"The log CANNOT be purged: {kept.refusal}."
    if kept.input_ms is None:
        return f"{log} Events as they were sent stay FOR EVER: set retention.ms on the input and rejection topics."
    return f"{log} Events as they were sent will be gone from Kafka by {moment(now_ms() + kept.input_ms)}."
