"""This module turns rows back into events, as they were understood."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from normfusion.columns.claims import ERASURE, RETRACTION
from normfusion.columns.rows import Rows
from normfusion.columns.texts import decoded
from normfusion.events.fields import EARLIEST_MS, EPOCH
from normfusion.names.keys import split_key
from normfusion.theory.evidence import MASS_FUNCTION
from normfusion.theory.statuses import NAMES, STATUSES


def as_events(rows: Rows) -> Iterator[dict[str, Any]]:
    columns = rows.keys(), rows.ids(), rows.speakers(), decoded(rows.discourse), rows.time.tolist(), rows.claim.tolist()
    for key, id, speaker, discourse, time, claim, sequence in zip(*columns, rows.sequence.tolist(), strict=True):
        population, behavior, context = split_key(key)
        where = {"population": population, "behavior": behavior, "context": context}
        status, _, reliability, mass = claim
        if status == ERASURE:  # only the mark that one leaves in a ledger
            continue
        if status == RETRACTION:
            yield {"type": "retraction", "id": id, **where, "time": spelled_time(time)}
            continue
        event = {"id": id, "speaker": speaker, **where}
        if status == MASS_FUNCTION:
            event["mass"] = {name: share for name, share in zip(STATUSES, mass.tolist(), strict=True) if share}
        else:
            event["status"] = NAMES[status]
        event |= {"reliability": reliability} | ({"discourse": discourse} if discourse else {})
        yield event | {"time": spelled_time(time)} | ({"sequence": sequence} if sequence else {})


def spelled_time(time: int) -> int | str:
    """Return epoch milliseconds, unless they are so few that they would look like seconds."""
    return time if time >= EARLIEST_MS else (EPOCH + timedelta(milliseconds=time)).isoformat()
