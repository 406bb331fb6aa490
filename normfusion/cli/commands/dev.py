from pathlib import Path

import click

from normfusion.cli import options


@click.command()
@click.option("--data", type=click.Path(file_okay=False, path_type=Path), help="The folder to keep the data in.")
@click.option("--temporary", is_flag=True, help="Start empty and keep nothing.")
@options.rules
@options.partitions
@options.config
def dev(data: Path | None, temporary: bool, flags: options.Given) -> None:
    """Run a local Kafka, Redis, worker and web page until Ctrl-C.

    The data is kept between batches, by default in your user's data folder.
    """
    import signal
    import time

    from platformdirs import user_data_path

    from normfusion.cli.output import note
    from normfusion.local.stack import local_stack

    if data and temporary:
        raise click.UsageError("--data and --temporary exclude each other")
    folder = None if temporary else data or user_data_path("normfusion") / "dev"
    variables = options.as_variables(flags)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    note("Starting Kafka, Redis and a worker...")
    with local_stack(folder, variables, with_page=True) as stack:
        note(
            f"Ready. {f'The data and logs are in {folder}' if folder else 'Nothing will be kept'}. In other terminals:"
        )
        namespace = options.load(flags).namespace
        for name, value in (stack.variables | ({"NORMFUSION_NAMESPACE": namespace} if namespace else {})).items():
            click.echo(f"export {name}={value}")
        note(f"The live page and the HTTP API are at {stack.page}")
        try:
            while not (stopped := [process for process in stack.processes if not process.running]):
                time.sleep(0.5)
            raise stopped[0].failure("stopped")
        except KeyboardInterrupt:
            note("Stopping...")
