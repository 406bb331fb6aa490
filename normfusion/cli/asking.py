"""This module gives a command the client that its question goes to."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from io import BufferedReader
from typing import TYPE_CHECKING

import click

from normfusion.cli import options

if TYPE_CHECKING:
    from normfusion.client.blocking import BlockingClient
    from normfusion.results import Frame


def with_client(command: options.Command) -> options.Command:
    """Add the options of a question, which goes to the servers or to --file. The command is given a `client`."""

    @wraps(command)
    def asking(file: BufferedReader | None, how: options.Given, flags: options.Given, **given: object) -> None:
        with _client_for(file, how, flags) as client:
            command(client=client, **given)

    from_file = click.option("--file", type=click.File("rb"), help="Answer from this file, with no servers.")
    return from_file(options.reading(options.rules(options.servers(asking))))


@contextmanager
def _client_for(file: BufferedReader | None, how: options.Given, flags: options.Given) -> Iterator["BlockingClient"]:
    from normfusion.client.blocking import BlockingClient
    from normfusion.theory.rules import Rules

    settings = options.load(flags)
    if not file:
        for name in sorted(how.keys() | flags.keys() & Rules.model_fields.keys()):
            raise click.UsageError(
                f"--{name.replace('_', '-')} goes with --file; live answers follow the pipeline's stored settings"
            )
        with BlockingClient(settings) as client:
            yield client
        return

    from normfusion.cli.event_file import EventFile
    from normfusion.client.memory import BlockingMemoryClient
    from normfusion.ingest.intake import Intake

    events = EventFile(file, how)
    with BlockingMemoryClient(settings) as memory:
        for _ in events.fold_into(memory.client.state, Intake(settings, repeatable=True, offline=True)):
            pass
        yield memory
    if events.rejected:
        events.finish("Answered from the rest of the file")


def one_frame(client: "BlockingClient", population: str, behavior: str, where: options.Given) -> "Frame":
    """Return the frame that was asked about. A behavior with just one context needs no --context."""
    frames = client.query(population, behavior, options.conditions(where))
    if len(frames) > 1:
        choices = [" ".join(f"--context {each!r}" for each in frame.context) or "--no-context" for frame in frames[:10]]
        raise click.UsageError(f"{behavior!r} has {len(frames)} contexts. Add one of:\n  " + "\n  ".join(choices))
    return frames[0]
