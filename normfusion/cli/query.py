from typing import Any

import click

from normfusion.cli import options
from normfusion.errors import NormfusionError


@click.command()
@click.argument("population", required=False)
@click.argument("behavior", required=False)
@options.context
@options.as_json
@options.servers
def query(
    population: str | None,
    behavior: str | None,
    context: tuple[str, ...],
    no_context: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Show what a population believes: verdict, consensus and counts.

    With a BEHAVIOR, shows all six statuses. With no POPULATION, lists the populations.
    """
    from normfusion.cli import output
    from normfusion.client.blocking import BlockingClient

    conditions = options.conditions(context, no_context)
    with BlockingClient(options.load(flags)) as client:
        if population is None:
            names = client.populations()
            if as_json:
                return output.json_lines({"population": name} for name in names)
            return output.table(["population"], ([name] for name in names))
        if behavior is not None and conditions is not None:
            frames = list(filter(None, [client.get(population, behavior, conditions)]))
        else:
            frames = client.list(population, behavior, conditions)
    if not frames:
        asked = " / ".join(filter(None, [population, behavior, ", ".join(context)]))
        raise NormfusionError(f"no evidence on {asked}")
    if as_json:
        return output.json_lines(frames)
    if behavior is None:
        return output.frames_table(frames, with_population=False)
    for frame in frames:
        output.frame_details(frame)
        click.echo()
    return None
