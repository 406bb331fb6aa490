from io import BufferedReader

import click

from normfusion.cli import options


@click.command()
@click.argument("log", type=click.File("rb"))
@options.as_json
def reliability(log: BufferedReader, form: str | None) -> None:
    """Work out the [reliability] table of normfusion.toml: "As Reliable as Me".

    LOG has a row for each view that you gave: its `discourse`, and either `truthful`, or the statuses that you
    `said` and `believed`. It may be any kind of file that `send` takes.
    """
    from normfusion.analysis.reliability import as_reliable_as_me
    from normfusion.cli import output
    from normfusion.cli.event_file import data_file
    from normfusion.files.draft import quoted
    from normfusion.files.truthfulness import read_log

    table = as_reliable_as_me(read_log(data_file(log, {})))
    if form:
        output.json_lines({"discourse": name, "reliability": figure} for name, figure in table.items())
    else:
        click.echo(
            "\n".join(["[reliability]", *(f"{quoted(name)} = {round(figure, 6)}" for name, figure in table.items())])
        )
