from typing import TYPE_CHECKING

import click

from normfusion.cli import asking, options

if TYPE_CHECKING:
    from normfusion.client.blocking import BlockingClient

_EXIT_STATUS = {"yes": 0, "no": 3, "ask": 4}


@click.command()
@click.argument("behavior")
@click.option("--population", multiple=True, required=True, help="Whom to ask. Repeatable: the first ruling decides.")
@click.option("--situation", multiple=True, metavar="FACT", help="Something that holds here and now. Repeatable.")
@options.as_json
@asking.with_client
def may(
    client: "BlockingClient", behavior: str, population: tuple[str, ...], situation: tuple[str, ...], form: str | None
) -> None:
    """Answer "may I?" with yes, no or ask, and say why.

    The [[never]] tables of normfusion.toml come first. The exit status is 0 for yes, 3 for no and 4 for ask.
    """
    from normfusion.cli import output

    found = client.may(behavior, situation, population)
    if form:
        output.json_lines([found])
    else:
        output.say(f"{found.answer}{', and you must' * found.required}", bold=True)
        output.say(found.reason)
    _name_the_unknown(client, population, {frame.population for frame in found.frames})
    if not found:
        raise SystemExit(_EXIT_STATUS[found.answer])


def _name_the_unknown(client: "BlockingClient", asked: tuple[str, ...], answering: set[str]) -> None:
    """Name the populations that were skipped because no one has heard of them, since they may be misspelt."""
    from contextlib import suppress

    from normfusion.cli.output import note
    from normfusion.errors import Unavailable
    from normfusion.names.keys import canonical
    from normfusion.names.nearest import unknown

    if silent := set(map(canonical, asked)) - answering:
        with suppress(Unavailable):  # a guardrail has answered without Redis
            for name in sorted(silent - set(known := client.populations())):
                note("Skipped: " + unknown("population", name, known))
