from typing import TYPE_CHECKING, Literal

import click

from normfusion.cli import asking, options
from normfusion.cli.options import Given

if TYPE_CHECKING:
    from normfusion.client.blocking import BlockingClient
    from normfusion.results import Frame


@click.command()
@click.argument("population", required=False)
@click.argument("behavior", required=False)
@options.context
@click.option("--situation", multiple=True, metavar="FACT", help="Every frame whose conditions all hold. Repeatable.")
@options.speakers
@click.option("--require-all", is_flag=True, help="Believe nothing unless every one of the speakers has testified.")
@click.option("--ruling", help="Only frames with this ruling: forbidden, required, allowed, none and so on.")
@click.option("--contested", "order", flag_value="contested", help="Rank by how much people disagree.")
@click.option("--uncertain", "order", flag_value="uncertain", help="Rank by how little is known.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N.")
@options.schedule
@options.forms
@asking.with_client
def query(
    client: "BlockingClient",
    population: str | None,
    behavior: str | None,
    where: Given,
    situation: tuple[str, ...],
    who: Given,
    require_all: bool,
    ruling: str | None,
    order: Literal["contested", "uncertain"] | None,
    limit: int | None,
    learning: Given,
    form: str | None,
) -> None:
    """Show what a population believes: each ruling, and then the verdict, consensus and counts.

    With a BEHAVIOR, shows all six statuses. With no POPULATION, lists the populations.
    """
    from normfusion.analysis.ranking import ranked
    from normfusion.cli import output
    from normfusion.client.questions import with_ruling

    if population is None:
        names = client.populations()
        return output.show(form, ({"population": each} for each in names), ["population"], ([each] for each in names))
    if situation and where:
        raise click.UsageError("--situation and --context exclude each other")
    speakers, schedule = options.speaker_set(who), options.recency(learning)
    if situation:
        frames = client.applicable(
            population, situation, behavior, speakers=speakers, require_all=require_all, schedule=schedule
        )
    elif order and not (behavior or where or who or schedule or require_all):
        frames = client.rank(population, order, limit, ruling=ruling)
    else:
        conditions = options.conditions(where)
        frames = client.query(
            population, behavior, conditions, speakers=speakers, require_all=require_all, schedule=schedule
        )
    _name_the_silent(client, frames)
    if ruling and not (frames := with_ruling(frames, ruling)):
        return output.note(f"No frame here has the ruling {ruling!r}.")
    frames = (ranked(frames, order) if order else frames)[:limit]

    for frame in frames:
        if frame.error:
            output.note(f"{output.title(frame)}: {frame.error}")
    if not frames:
        return click.echo("unknown: no norm applies in this situation, which does not mean permitted", err=bool(form))
    if form or behavior is None or situation or order:
        return output.frames(form, frames)
    for frame in frames:
        output.frame_details(frame)
        click.echo()
    return None


def _name_the_silent(client: "BlockingClient", frames: list["Frame"]) -> None:
    """Name the speakers who have testified on none of these frames, since they may be misspelt."""
    from normfusion.cli.output import note
    from normfusion.names.nearest import unknown

    if silent := frames and set.intersection(*(set(frame.missing or ()) for frame in frames)):
        known = client.speakers([frame.frame for frame in frames])
        for name in sorted(silent)[:5]:
            note(unknown("testimony here from the speaker", name, known))
