from io import BufferedReader

import click

from normfusion.cli import options
from normfusion.cli.options import Given


@click.command()
@options.events_file
@click.option("--wait", is_flag=True, help="Return once Redis has them all, and name any row that reused an id.")
@click.option("--skip-bad", is_flag=True, help="Send the good rows, as they are read, even if some are bad.")
@options.as_json
@options.reading
@options.servers
def send(file: BufferedReader, wait: bool, skip_bad: bool, form: str | None, how: Given, flags: Given) -> None:
    """Send a file of events to Kafka.

    FILE is JSON Lines, a JSON array, CSV, TSV or xlsx, perhaps gzipped; or - for standard input.
    If any row is bad, all such rows are listed and nothing is sent. A file that is sent twice counts once.
    """
    import asyncio
    import gc

    from normfusion.cli import output
    from normfusion.cli.event_file import EventFile
    from normfusion.cli.upload import send_file

    gc.set_threshold(200_000)  # a batch makes many objects and no cycles
    events = EventFile(file, how)
    sent = asyncio.run(send_file(events, options.load(flags), wait=wait, skip_bad=skip_bad))
    if form:
        output.json_lines([{"sent": events.accepted if sent else 0, "rejected": events.rejected}])
    if not sent:
        events.finish("Sent nothing (mend those, or give --skip-bad)")
    events.finish(f"{'Sent and folded' if wait else 'Sent'} {output.plural(events.accepted, 'event')}")
