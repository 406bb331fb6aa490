"""A file onto `testimony`: all of it or nothing, in bounded memory."""

from array import array
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO

import msgspec

from normfusion.cli.reading import EventFile
from normfusion.client.client import Client
from normfusion.client.sending import Valid, outgoing, valid_records
from normfusion.clock import LEAD_MS
from normfusion.errors import Rejected
from normfusion.intake import Intake
from normfusion.results import Receipt
from normfusion.settings import Settings

Batch = tuple[Valid, list[int]]
"""Records, and the line or row of each."""


async def send_file(events: EventFile, settings: Settings, *, wait: bool, skip_bad: bool) -> bool:
    """False if nothing was sent because of a bad row."""
    batches: Iterable[Batch] = (
        (valid_records(lines.records, admitted), [lines.numbers[index] for index in admitted.valid()])
        for lines, admitted in events.admit(Intake(settings, repeatable=events.repeatable, lead=LEAD_MS))
    )
    async with Client(settings) as client:
        if wait:
            await client.source()
        await client.outlet.connect()  # a missing server should not have to wait for a long file
        with TemporaryFile() as spool:
            if not skip_bad:
                batches = _spooled(batches, spool)
                if events.rejected:
                    return False
            whole, numbers = Receipt([], [], client.outlet.rejected_before), array("q")
            for records, their_numbers in batches:
                whole.offsets.extend((await client.outlet.send(outgoing(records), [])).offsets)
                numbers.extend(their_numbers if wait else [])
        try:
            if wait:
                await client.wait(whole)
        except Rejected as error:
            events.reject_accepted([(numbers[each.index], each.error) for each in error.rejections])
    return True


def _spooled(batches: Iterable[Batch], spool: IO[bytes]) -> Iterator[Batch]:
    """Run through them all now, and give them again later."""
    sizes = [spool.write(msgspec.msgpack.encode(batch)) for batch in batches]
    spool.seek(0)
    return (msgspec.msgpack.decode(spool.read(size)) for size in sizes)
