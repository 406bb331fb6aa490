from io import BufferedReader

import click

from normfusion.cli import options
from normfusion.cli.options import Given


@click.command()
@options.events_file
@click.option("--flips", is_flag=True, help="Print the flips in place of the frames.")
@click.option("--rulings", is_flag=True, help="Print the changes of ruling in place of the frames.")
@options.schedule
@options.forms
@options.reading
@options.rules
@options.config
def fold(
    file: BufferedReader, flips: bool, rulings: bool, learning: Given, form: str | None, how: Given, flags: Given
) -> None:
    """Fold a file of events with no servers.

    FILE is JSON Lines, a JSON array, CSV, TSV or xlsx, perhaps gzipped; or - for standard input.
    """
    import gc

    from normfusion.cli import output
    from normfusion.cli.event_file import EventFile
    from normfusion.client.memory import BlockingMemoryClient
    from normfusion.ingest.intake import Intake
    from normfusion.results import Flip, RulingChange

    settings, schedule = options.load(flags), options.recency(learning)
    if flips and rulings:
        raise click.UsageError("--flips and --rulings exclude each other")
    if (flips or rulings) and schedule:
        raise click.UsageError("flips and rulings follow the counting schedule, so cannot go with --schedule recency")
    gc.disable()  # the fold makes many objects and no cycles
    events, flipped = EventFile(file, how), 0
    with BlockingMemoryClient(settings) as client:
        if flips or rulings:
            output.changes_header(form, Flip if flips else RulingChange)
        for found in events.fold_into(client.client.state, Intake(settings, repeatable=True, offline=True)):
            flipped += len(found.flips)
            if flips or rulings:
                output.changes(form, found.flips if flips else found.rulings)
        if schedule:
            output.frames(
                form, (each for name in client.populations() for each in client.query(name, schedule=schedule))
            )
        elif not (flips or rulings):
            output.frames(form, client.client.state.frames())
    events.finish(f"Folded {output.plural(events.accepted, 'event')}, with {output.plural(flipped, 'flip')}")
