"""Options that several commands share. Those that are settings reach a command as `**flags`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from normfusion.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


config = click.option("--config", type=click.Path(dir_okay=False), help="Settings file. [default: normfusion.toml]")
servers: Callable[[Any], Any] = _together(
    click.option("--kafka", metavar="HOST:PORT,...", help="Kafka's brokers. [default: localhost:9092]"),
    click.option("--redis", metavar="URL", help="Redis. [default: redis://localhost:6379]"),
    click.option("--namespace", help="Which of the pipelines that share these servers."),
    config,
)
rules: Callable[[Any], Any] = _together(
    click.option("--policy", type=click.Choice(["every", "latest"]), help="Which of a speaker's testimonies count."),
    click.option("--threshold", type=float, help="What a norm must score to be true. [default: 0.9]"),
    click.option("--doubt", type=float, help="Left on unknown by testimony that claims certainty. [default: 0.1]"),
    click.option("--quorum", type=int, help="Nothing is true of a frame with fewer testimonies. [default: 1]"),
)
partitions = click.option("--partitions", type=int, help="Of each topic that is created. [default: 8]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON lines.")
context: Callable[[Any], Any] = _together(
    click.option("--context", multiple=True, metavar="CONDITION", help="Exactly these conditions. Repeatable."),
    click.option("--no-context", is_flag=True, help="Only frames with no conditions."),
)
events_file = click.argument("file", type=click.File("rb"))


def conditions(context: tuple[str, ...], no_context: bool) -> tuple[str, ...] | None:
    if context and no_context:
        raise click.UsageError("--context and --no-context exclude each other")
    return context if context or no_context else None


def load(flags: Mapping[str, Any]) -> "Settings":
    from normfusion.settings import Settings

    return Settings.load(**flags)


def as_variables(flags: Mapping[str, Any]) -> dict[str, str]:
    """For a worker, which takes its settings from the environment. They are checked here first."""
    load(flags)
    return {f"NORMFUSION_{name.upper()}": str(value) for name, value in flags.items() if value is not None}
