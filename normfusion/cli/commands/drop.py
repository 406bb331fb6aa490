import click

from normfusion.cli import options


@click.command()
@click.argument("population")
@click.argument("behavior", required=False)
@options.yes
@options.servers
def drop(population: str, behavior: str | None, yes: bool, flags: options.Given) -> None:
    """Remove a population, or one of its behaviors, from Redis and the log. It cannot be undone.

    New testimony under the name counts as usual, but any that is dated before the drop is rejected.
    """
    from normfusion.cli.forgetting import copies, extent
    from normfusion.cli.output import note
    from normfusion.client.blocking import BlockingClient

    what = repr(population) if behavior is None else f"{behavior!r} in {population!r}"
    with BlockingClient(options.load(flags)) as client:
        if not yes:
            found = client.drop(population, behavior, dry_run=True)
            options.confirm(f"Drop {what} for good, with {extent(found)}?")
        note(f"Dropped {what}, with {extent(client.drop(population, behavior))}. {copies(client, is_purged=True)}")
