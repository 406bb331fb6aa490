"""This module sends a file to `testimony`: all of it or nothing, in bounded memory."""

from array import array
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO

import msgspec

from normfusion.cli.event_file import EventFile
from normfusion.cli.output import note
from normfusion.client.client import Client
from normfusion.client.event_producer import Valid, valid_records
from normfusion.errors import Rejected
from normfusion.ingest.intake import Intake
from normfusion.results import Receipt
from normfusion.settings import Settings

Batch = tuple[Valid, list[int]]
"""These are records, and the line or row of each."""


async def send_file(events: EventFile, settings: Settings, *, wait: bool, skip_bad: bool) -> bool:
    """Send a file. Return False if nothing was sent because of a bad row."""
    batches: Iterable[Batch] = (
        (valid_records(lines.records, admitted), [lines.numbers[index] for index in admitted.valid()])
        for lines, admitted in events.admit(Intake(settings, repeatable=events.repeatable))
    )
    async with Client(settings) as client:
        if wait:
            await client.check_ready_to_wait()
            events.rules = await (await client.source()).store.manifest() or events.rules
        await client.producer.connect()  # a missing server should not have to wait for a long file
        with TemporaryFile() as spool:
            if not skip_bad:
                batches = _spooled(batches, spool)
                if events.rejected:
                    return False
            await _send_batches(client, events, batches, wait)
    return True


async def _send_batches(client: Client, events: EventFile, batches: Iterable[Batch], wait: bool) -> None:
    whole, numbers = Receipt([], [], client.producer.rejected_before, {}), array("q")
    acknowledged = begun = 0  # lines or rows
    has_erasures = False
    try:
        for records, their_numbers in batches:
            begun = max(their_numbers, default=begun)
            receipt = await client.producer.send([records], [])
            acknowledged = begun
            has_erasures = has_erasures or receipt.has_erasures
            whole.offsets.extend(receipt.offsets)
            whole.erased_below.update(receipt.erased_below)
            numbers.extend(their_numbers if wait else [])
        if wait:
            await client.wait(msgspec.structs.replace(whole, has_erasures=has_erasures))
    except Rejected as error:
        events.reject_accepted([(numbers[each.index], each.error) for each in error.rejections])
    except BaseException:
        if begun:
            note(_how_far(events, acknowledged, begun))
        raise


def _how_far(events: EventFile, acknowledged: int, begun: int) -> str:
    parts = [f"Kafka has the events up to {events.unit} {acknowledged:,}"] if acknowledged else []
    parts += [f"{events.unit}s {acknowledged + 1:,} to {begun:,} may have counted"] if begun > acknowledged else []
    again = "It is safe to send the file again" if events.repeatable else "Events without ids would count again"
    return f"{'; '.join(parts)}; nothing after that was sent. {again}."


def _spooled(batches: Iterable[Batch], spool: IO[bytes]) -> Iterator[Batch]:
    """Run through them all now, and give them again later."""
    sizes = [spool.write(msgspec.msgpack.encode(batch)) for batch in batches]
    spool.seek(0)
    return (msgspec.msgpack.decode(spool.read(size)) for size in sizes)
