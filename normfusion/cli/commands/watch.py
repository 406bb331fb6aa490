from typing import Any

import click

from normfusion.cli import options

_AT_ONCE = 256


@click.command()
@click.option("--rulings", is_flag=True, help="Print changes of ruling in place of flips.")
@click.option("--population", multiple=True, help="Only this population. Repeatable.")
@click.option("--behavior", multiple=True, help="Only this behavior. Repeatable.")
@options.context
@click.option("--status", multiple=True, help="Only norms with this status. Repeatable.")
@click.option("--ruling", multiple=True, help="Only changes to or from this ruling. Repeatable.")
@click.option("--from-beginning", is_flag=True, help="Start with the changes that Kafka holds.")
@click.option("--group", metavar="NAME", help="Resume where the last watch under this name stopped.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after N changes.")
@options.forms
@options.servers
def watch(
    rulings: bool,
    population: tuple[str, ...],
    behavior: tuple[str, ...],
    where: options.Given,
    status: tuple[str, ...],
    ruling: tuple[str, ...],
    from_beginning: bool,
    group: str | None,
    limit: int | None,
    form: str | None,
    flags: options.Given,
) -> None:
    """Print flips, or changes of ruling, as they happen, until Ctrl-C."""
    import asyncio
    import gc
    import sys
    from itertools import islice

    from normfusion.cli import output
    from normfusion.client.client import Client
    from normfusion.results import Flip, RulingChange

    gc.set_threshold(200_000)  # a batch makes many objects and no cycles
    conditions, rulings = options.conditions(where), rulings or bool(ruling)
    if rulings and status:
        raise click.UsageError("--status picks flips; pick changes of ruling with --ruling")

    async def follow(left: int) -> None:
        async with Client(options.load(flags)) as client:
            subscribe: Any = client.rulings if rulings else client.subscribe
            filters = population, behavior, conditions, ruling or status
            async with subscribe(*filters, from_beginning=from_beginning, group=group) as changes:
                output.note(f"Watching for {'rulings' if rulings else 'flips'}. Ctrl-C stops.")
                output.changes_header(form, RulingChange if rulings else Flip)
                while left:
                    await changes.fetch()
                    while some := list(islice(iter(changes.take, None), min(left, _AT_ONCE))):
                        output.changes(form, some)
                        sys.stdout.flush()
                        changes.mark_done()
                        left -= len(some)

    asyncio.run(follow(limit or sys.maxsize))
