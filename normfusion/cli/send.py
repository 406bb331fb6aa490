from io import BufferedIOBase
from typing import Any

import click

from normfusion.cli import options


@click.command()
@options.events_file
@click.option("--wait", is_flag=True, help="Return once Redis has them all, and name any line that reused an id.")
@options.as_json
@options.servers
def send(file: BufferedIOBase, wait: bool, as_json: bool, **flags: Any) -> None:
    """Send a file of events to Kafka.

    FILE is JSON Lines, or - for standard input. Bad lines are named and left out. A file sent twice counts once.
    """
    from array import array

    from normfusion.cli import output
    from normfusion.cli.reading import EventFile
    from normfusion.client.blocking import BlockingClient
    from normfusion.client.sending import outgoing
    from normfusion.errors import Rejected
    from normfusion.results import Receipt

    settings = options.load(flags)
    events, sent_lines = EventFile(file, settings), array("q")
    offsets: list[range] = []
    with BlockingClient(settings) as client:
        if wait:
            client.run(client.client.store())
        for lines, admitted in events:
            if valid := admitted.valid():
                offsets += client.run(client.client.outlet.send(outgoing(lines.records, admitted)))
                sent_lines.extend([lines.numbers[index] for index in valid] if wait else [])
        try:
            if wait:
                client.wait(Receipt([], offsets))
        except Rejected as error:
            for rejection in error.rejections:
                events.reject(sent_lines[rejection.index], rejection.error)
    accepted = events.events - events.rejected
    if as_json:
        output.json_lines([{"sent": accepted, "rejected": events.rejected}])
    events.finish(f"{'Sent and folded' if wait else 'Sent'} {output.plural(accepted, 'event')}")
