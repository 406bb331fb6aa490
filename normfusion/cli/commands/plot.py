from pathlib import Path
from typing import TYPE_CHECKING

import click

from normfusion.cli import asking, options
from normfusion.cli.options import Given

if TYPE_CHECKING:
    from normfusion.client.blocking import BlockingClient

_MOST_PANELS, _MOST_ROWS = 12, 40


@click.command()
@click.argument("population")
@click.argument("behaviors", nargs=-1)
@options.context
@click.option("--status", help="Which norm. [default: each frame's leading one]")
@click.option("--output", "--out", "-o", "path", type=click.Path(dir_okay=False, path_type=Path), default="norms.png")
@options.schedule
@asking.with_client
def plot(
    client: "BlockingClient",
    population: str,
    behaviors: tuple[str, ...],
    where: Given,
    status: str | None,
    path: Path,
    learning: Given,
) -> None:
    """Draw norms as PNG or SVG, by the ending of --output.

    With BEHAVIORS, each one's intervals against the number of testimonies. Without, the population's side by side.
    """
    from normfusion.cli.output import note
    from normfusion.client.questions import six
    from normfusion.plot import plot_frames, plot_histories

    if path.suffix.lower() not in (".png", ".svg"):
        raise click.UsageError("--output must end in .png or .svg")
    conditions, schedule = options.conditions(where), options.recency(learning)
    if behaviors:
        if schedule and schedule.shuffles:
            raise click.UsageError("a history follows one order, so it cannot go with --shuffles")
        frames = [frame for each in behaviors for frame in client.query(population, each, conditions)]
        shown = frames[:_MOST_PANELS]
        figure = plot_histories(
            [client.history(population, f.behavior, f.context, status=status, schedule=schedule) for f in shown]
        )
    else:
        frames = client.query(population, None, conditions, schedule=schedule)
        shown = sorted(frames, key=lambda each: -each.count)[:_MOST_ROWS]
        figure = plot_frames(sorted(shown, key=lambda each: each.frame), six(status) if status else None)
    try:
        figure.savefig(path, dpi=120)
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from None
    note(f"Wrote {path}" + (f", with {len(shown)} of {len(frames):,} frames." if len(shown) < len(frames) else "."))
