from typing import TYPE_CHECKING

import click

from normfusion.cli import options

if TYPE_CHECKING:
    from normfusion.client.blocking import BlockingClient


@click.command()
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@options.asking
def export(client: "BlockingClient") -> None:
    """Write all that was heard, as JSON Lines that `send` and `fold` take.

    It is the way to back up, and to change stored settings in a new namespace. It needs only Redis.
    """
    from normfusion.cli import output

    count = 0
    for events in client.export():
        output.json_lines(events)
        count += len(events)
    rules = client.run(client.run(client.client.source()).rules())
    stored = f"--policy {rules.policy} --threshold {rules.threshold} --doubt {rules.doubt} --quorum {rules.quorum}"
    output.note(f"Exported {output.plural(count, 'event')}, which give the same state under {stored}.")
