import click

from normfusion.cli import options


@click.command()
@click.argument("population")
@click.argument("old")
@click.argument("new")
@options.yes
@options.servers
def rename(population: str, old: str, new: str, yes: bool, flags: options.Given) -> None:
    """Rename a behavior, or merge it into another.

    Later testimony and retractions under the old name follow it. Renaming back undoes a plain rename.
    A merge is final, so it asks first.
    """
    from normfusion.cli.forgetting import extent
    from normfusion.cli.output import note
    from normfusion.client.blocking import BlockingClient

    with BlockingClient(options.load(flags)) as client:
        if not yes and (found := client.rename(population, old, new, dry_run=True)).is_merge:
            options.confirm(f"{new!r} has evidence too. Merge {old!r}, with {extent(found)}, into it for good?")
            yes = True
        done = client.rename(population, old, new, merge=yes)
    verb = f"Merged {old!r} into" if done.is_merge else f"Renamed {old!r} to"
    note(f"{verb} {new!r}, with {extent(done)}." if done.frames else f"{old!r} stands for {new!r}.")
