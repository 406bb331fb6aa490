from typing import TYPE_CHECKING

import click

from normfusion.cli import asking, options

if TYPE_CHECKING:
    from normfusion.analysis.elicited import Scene, Statistics
    from normfusion.client.blocking import BlockingClient


@click.command()
@click.argument("population")
@click.option("--status", default="permissible", show_default=True, help="What people were asked to name.")
@click.option("--top", type=click.IntRange(1), default=7, show_default=True, help="Actions for each context.")
@click.option("--detection", metavar="POPULATION", help="Those who said yes or no to the actions, which gives d'.")
@options.forms
@asking.with_client
def stats(
    client: "BlockingClient", population: str, status: str, top: int, detection: str | None, form: str | None
) -> None:
    """Consensus, mean position, context distinctiveness and d' of elicited answers.

    POPULATION named actions for each context: a testimony for each, in the order of its time or its line.
    """
    from normfusion.cli import output
    from normfusion.errors import NotFound

    found = client.stats(population, status=status, top=top, detection=detection)
    if not found.scenes:
        raise NotFound(f"no one in {population!r} has called anything {found.status}: choose another --status")
    header = ["context", "action", "named by", "of", "consensus", "position", "other contexts"]
    rows = [
        [
            *[output.conditions(scene.context), each.behavior, each.named_by, scene.people],
            *([each.consensus, each.position] if form else [f"{each.consensus:.0%}", f"{each.position:.1f}"]),
            each.other_contexts,
        ]
        for scene in found.scenes
        for each in scene.actions
    ]
    output.show(form, [found], header, rows)
    if not form:
        click.echo()
        totals = [[output.conditions(each.context), *_figures(each)] for each in found.scenes] + [
            ["all", *_figures(found)]
        ]
        output.table(["context", "distinctiveness", "yes to local", "yes to imported", "d'"], totals)


def _figures(of: "Scene | Statistics") -> list[str]:
    rates = of.detection
    detected = [f"{rates.local:.1%}", f"{rates.imported:.1%}", f"{rates.d_prime:.2f}"] if rates else ["-"] * 3
    return [f"{of.distinctiveness:.0%}", *detected]
