from io import BufferedReader
from pathlib import PurePath

import click

from normfusion.cli import options


@click.command()
@options.events_file
@options.reading
def init(file: BufferedReader, how: options.Given) -> None:
    """Draft the mapping for a table or a survey export.

    For example: normfusion init survey.csv > survey.toml
    """
    from normfusion.cli.event_file import data_file
    from normfusion.cli.output import note
    from normfusion.files.draft import draft, widest_text

    data = data_file(file, how)
    name = PurePath(data.name).name
    with data.table(widest_text) as table:
        click.echo(draft(table, name, population=name.partition(".")[0]).encode(), nl=False)
    note(f"Save this, check it, and try it: normfusion fold {data.name} --mapping FILE")
