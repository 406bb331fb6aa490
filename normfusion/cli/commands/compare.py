from typing import TYPE_CHECKING

import click

from normfusion.cli import asking, options

if TYPE_CHECKING:
    from normfusion.analysis.comparison import Difference
    from normfusion.client.blocking import BlockingClient


@click.command()
@click.argument("populations", nargs=-1)
@click.option("--behavior", help="Only this behavior.")
@click.option("--by", type=click.Choice(["norm", "population"]), help="Only one of the two rankings.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N norms.")
@options.forms
@asking.with_client
def compare(
    client: "BlockingClient",
    populations: tuple[str, ...],
    behavior: str | None,
    by: str | None,
    limit: int | None,
    form: str | None,
) -> None:
    """Put populations side by side, and rank their norms and themselves by how far they differ.

    With no POPULATIONS, compares them all. JSON and CSV have the norms, unless --by says otherwise.
    """
    from normfusion.cli import output
    from normfusion.errors import NotFound

    found = client.compare(populations or client.populations(), behavior)
    if not found.norms:
        raise NotFound("these populations have no behavior and context in common")
    if by != "population":
        header = ["behavior", "context", "difference", "status", "population", "verdict", "consensus", "count"]
        norms = found.norms[:limit]
        output.show(form, norms, header, (row for each in norms for row in _rows(each, repeat=bool(form))))
    if not (by or form):
        click.echo()
    if by == "population" or not (by or form):
        rows = ([each.population, round(each.difference, 3), each.frames, each.count] for each in found.populations)
        output.show(form, found.populations, ["population", "difference from the others", "frames", "count"], rows)


def _rows(norm: "Difference", repeat: bool) -> list[list[object]]:
    from normfusion.cli import output

    about: list[object] = [norm.behavior, output.conditions(norm.context), round(norm.difference, 3), norm.status]
    sides = sorted(norm.frames.values(), key=lambda each: -sum(each.consensus[norm.status]))
    return [
        (about if repeat or not place else [""] * len(about))
        + [each.population, output.verdict(each), output.interval(each.consensus[norm.status]), each.count]
        for place, each in enumerate(sides)
    ]
