import click


@click.command()
def demo() -> None:
    """Start everything locally, stream an example and show the flips."""
    import os

    from normfusion.cli.output import note
    from normfusion.cli.story import tell
    from normfusion.client.blocking import BlockingClient
    from normfusion.local.stack import local_stack
    from normfusion.settings import PREFIX

    for name in [name for name in os.environ if name.startswith(PREFIX)]:  # the story holds under the defaults
        del os.environ[name]
    os.environ[PREFIX + "CONFIG"] = os.devnull

    note("Starting Kafka, Redis and a worker...")
    with local_stack(None, {PREFIX + "PARTITIONS": "2"}) as stack:
        os.environ.update(stack.variables)
        with BlockingClient() as client:
            tell(client)
    click.echo("\nThe servers have stopped. To try your own data, run `normfusion dev`.")
