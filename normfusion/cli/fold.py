from io import BufferedIOBase
from typing import Any

import click

from normfusion.cli import options


@click.command()
@options.events_file
@click.option("--flips", is_flag=True, help="Print the flips in place of the frames.")
@options.as_json
@options.rules
@options.config
def fold(file: BufferedIOBase, flips: bool, as_json: bool, **flags: Any) -> None:
    """Fold a file of events with no servers.

    FILE is JSON Lines, or - for standard input.
    """
    import numpy as np

    from normfusion.cli import output
    from normfusion.cli.reading import EventFile
    from normfusion.fold.memory import MemoryFold

    settings = options.load(flags)
    memory, events, flipped = MemoryFold(settings.rules), EventFile(file, settings), 0
    if flips and not as_json:
        output.flips_header()
    for lines, admitted in events:
        admitted.rows.offset = np.array(lines.numbers)[admitted.rows.offset]
        found, rejections = memory.hear(admitted.rows)
        for line, error in {each.index: each.error for each in rejections}.items():
            events.reject(line, error)
        flipped += len(found)
        if flips:
            (output.json_lines if as_json else output.flip_rows)(found)
    if not flips:
        (output.json_lines if as_json else output.frames_table)(memory.frames())
    events.finish(
        f"Folded {output.plural(events.events - events.rejected, 'event')}, with {output.plural(flipped, 'flip')}"
    )
