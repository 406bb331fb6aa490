from typing import TYPE_CHECKING

import click

from normfusion.cli import asking, options
from normfusion.cli.options import Given

if TYPE_CHECKING:
    from normfusion.client.blocking import BlockingClient


@click.command()
@click.argument("population")
@options.context
@click.option("--status", help="One operator: obligatory, impermissible, permissible or omissible.")
@options.schedule
@options.as_json
@asking.with_client
def norms(
    client: "BlockingClient", population: str, where: Given, status: str | None, learning: Given, form: str | None
) -> None:
    """Print a population's norm system, in norm frames, in Sarathy et al.'s notation."""
    from normfusion.cli import output

    system = client.norms(population, options.conditions(where), status=status, schedule=options.recency(learning))
    if form:
        return output.json_lines(system)
    number = 0
    for frame in system:
        output.say(
            f"Norm frame: {frame.operator}, {output.conditions(frame.context)}, k = {len(frame.norms)}", bold=True
        )
        for line in frame.lines():
            output.say(f"  N{(number := number + 1)} := {line}")
    return None
