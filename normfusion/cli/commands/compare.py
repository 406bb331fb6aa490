from typing import TYPE_CHECKING

import click

from normfusion.cli import asking, options

if TYPE_CHECKING:
    from normfusion.analysis.comparison import Difference
    from normfusion.client.blocking import BlockingClient

_TABLE_COLUMNS = [
    "behavior",
    "context",
    "population",
    "ruling",
    "verdict",
    "difference",
    "status",
    "consensus",
    "count",
]
_CSV_COLUMNS = ["behavior", "context", "difference", "status", "population", "verdict", "consensus", "count", "ruling"]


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
        norms, header = found.norms[:limit], _CSV_COLUMNS if form else _TABLE_COLUMNS
        rows = (row for each in norms for row in _rows(each, repeat=bool(form)))
        output.show(form, norms, header, ([row.get(name, "") for name in header] for row in rows))
    if not (by or form):
        click.echo()
    if by == "population" or not (by or form):
        totals = ([each.population, round(each.difference, 3), each.frames, each.count] for each in found.populations)
        output.show(form, found.populations, ["population", "difference from the others", "frames", "count"], totals)


def _rows(norm: "Difference", repeat: bool) -> list[dict[str, object]]:
    from normfusion.cli import output

    about: dict[str, object] = {"behavior": norm.behavior, "context": output.conditions(norm.context)}
    about |= {"difference": round(norm.difference, 3), "status": norm.status}
    sides = sorted(norm.frames.values(), key=lambda each: -sum(each.consensus[norm.status]))
    return [
        (about if repeat or not place else {})
        | {"population": each.population, "ruling": each.headline, "verdict": output.verdict(each)}
        | {"consensus": output.interval(each.consensus[norm.status]), "count": each.count}
        for place, each in enumerate(sides)
    ]
