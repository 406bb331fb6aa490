"""The client that a question goes to."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader

import click

from normfusion.cli import options
from normfusion.client.blocking import BlockingClient
from normfusion.results import Frame
from normfusion.theory.rules import Rules


@contextmanager
def client_for(file: BufferedReader | None, how: options.Given, flags: options.Given) -> Iterator[BlockingClient]:
    settings = options.load(flags)
    if not file:
        for name in sorted(how.keys() | flags.keys() & Rules.model_fields.keys()):
            raise click.UsageError(
                f"--{name.replace('_', '-')} goes with --file; live answers follow the pipeline's stored settings"
            )
        with BlockingClient(settings) as client:
            yield client
        return

    from normfusion.cli.reading import EventFile
    from normfusion.intake import Intake
    from normfusion.testing import BlockingMemoryClient

    events = EventFile(file, how)
    with BlockingMemoryClient(settings) as memory:
        for _ in events.fold_into(memory.client.fold, Intake(settings, repeatable=True, offline=True)):
            pass
        yield memory
    if events.rejected:
        events.finish("Answered from the rest of the file")


def one_frame(client: BlockingClient, population: str, behavior: str, where: options.Given) -> Frame:
    """A behavior with just one context needs no --context."""
    frames = client.query(population, behavior, options.conditions(where))
    if len(frames) > 1:
        choices = [" ".join(f"--context {each!r}" for each in frame.context) or "--no-context" for frame in frames[:10]]
        raise click.UsageError(f"{behavior!r} has {len(frames)} contexts. Add one of:\n  " + "\n  ".join(choices))
    return frames[0]
