from typing import TYPE_CHECKING

import click

from normfusion.cli import asking

if TYPE_CHECKING:
    from normfusion.client.blocking import BlockingClient


@click.command()
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@asking.with_client
def export(client: "BlockingClient") -> None:
    """Write all that is stored, as JSON Lines that `send` and `fold` take.

    It is the way to back up, and to move to a new namespace. It needs only Redis.
    Of what was erased it has only digests, as tombstones, which keep late copies from counting again.
    """
    from normfusion.cli import output
    from normfusion.client.questions import capped_times
    from normfusion.names.keys import split_key
    from normfusion.theory.rules import Rules

    count = 0
    for events in client.export(lambda capped: output.note(capped_times(capped))):
        output.json_lines(events)
        count += len(events)
    rules = client.run((source := client.run(client.client.source())).rules())
    stored = " ".join(f"--{name.replace('_', '-')} {getattr(rules, name)}" for name in Rules.model_fields)
    output.note(f"Exported {output.plural(count, 'event')}, which give the same state under {stored}.")
    for old, alias in client.run(source.catalog()).aliases.items():
        (population, behavior, _), new = split_key(old), split_key(alias.to)[1]
        output.note(f"In {population!r}, {behavior!r} stands for {new!r}. The export has only the new name.")
