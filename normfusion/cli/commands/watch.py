import click

from normfusion.cli import options

_AT_ONCE = 256


@click.command()
@click.option("--population", multiple=True, help="Only this population. Repeatable.")
@click.option("--behavior", multiple=True, help="Only this behavior. Repeatable.")
@options.context
@click.option("--status", multiple=True, help="Only norms with this status. Repeatable.")
@click.option("--from-beginning", is_flag=True, help="Start with the flips that Kafka holds.")
@click.option("--group", metavar="NAME", help="Resume where the last watch under this name stopped.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after N flips.")
@options.forms
@options.servers
def watch(
    population: tuple[str, ...],
    behavior: tuple[str, ...],
    where: options.Given,
    status: tuple[str, ...],
    from_beginning: bool,
    group: str | None,
    limit: int | None,
    form: str | None,
    flags: options.Given,
) -> None:
    """Print flips as they happen, until Ctrl-C."""
    import asyncio
    import gc
    import sys
    from itertools import islice

    from normfusion.cli import output
    from normfusion.client.client import Client

    gc.set_threshold(200_000)  # a batch makes many objects and no cycles
    conditions = options.conditions(where)

    async def follow(left: int) -> None:
        async with (
            Client(options.load(flags)) as client,
            client.subscribe(
                population, behavior, conditions, status, from_beginning=from_beginning, group=group
            ) as flips,
        ):
            output.note("Watching for flips. Ctrl-C stops.")
            output.flips_header(form)
            while left:
                await flips.fetch()
                while some := list(islice(iter(flips.take, None), min(left, _AT_ONCE))):
                    output.flips(form, some)
                    sys.stdout.flush()
                    flips.mark_done()
                    left -= len(some)

    asyncio.run(follow(limit or sys.maxsize))
