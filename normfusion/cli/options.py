"""This module holds options that several commands share. A group of them reaches a command as one dictionary."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from normfusion.results import Recency
    from normfusion.settings import Settings

Command = Callable[..., Any]
Given = dict[str, Any]


def _gathered(into: str, **options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Add these options, and pass on those that were given in the dictionary `into`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathering(**given: Any) -> Any:
            taken = {name: value for name in options if (value := given.pop(name)) not in (None, ())}
            return command(**given | {into: given.get(into, {}) | taken})

        for option in reversed(options.values()):
            gathering = option(gathering)  # type: ignore[assignment]
        return gathering

    return decorate


def _settings(**options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return _gathered("flags", **options)


_FILE = click.Path(exists=True, dir_okay=False)

config = _settings(config=click.option("--config", type=_FILE, help="Settings file. [default: normfusion.toml]"))
partitions = _settings(partitions=click.option("--partitions", type=int, help="Of each new topic. [default: 8]"))
rules = _settings(
    policy=click.option(
        "--policy", type=click.Choice(["every", "latest"]), help="Which of a speaker's words count. [default: latest]"
    ),
    threshold=click.option("--threshold", type=float, help="What a norm must score to be true. [default: 0.9]"),
    doubt=click.option("--doubt", type=float, help="What each testimony leaves on unknown. [default: 0.1]"),
    doubt_rule=click.option(
        "--doubt-rule",
        type=click.Choice(["floor", "paper"]),
        help="Under paper, only a reliability of 1 is doubted. [default: floor]",
    ),
    significance=click.option("--significance", type=float, help="How often chance may give a ruling. [default: 0.05]"),
    quorum=click.option("--quorum", type=int, help="Nothing is true of a frame with fewer testimonies. [default: 1]"),
    horizon=click.option("--horizon", metavar="AGE", help="Older testimony stops counting, as in 90d. [default: off]"),
)
_addresses = _settings(
    kafka=click.option("--kafka", metavar="HOST:PORT,...", help="Kafka's brokers. [default: localhost:9092]"),
    redis=click.option("--redis", metavar="URL", help="Redis. [default: redis://localhost:6379]"),
    namespace=click.option("--namespace", help="Which of the pipelines that share these servers."),
)
reading = _gathered(
    "how",
    mapping=click.option("--mapping", "-m", type=_FILE, help="TOML that says how a table becomes events."),
    format=click.option("--format", type=click.Choice(["jsonl", "json", "csv", "tsv", "xlsx"]), help="If not by name."),
    dates=click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="How to read 01/02/2027."),
    timezone=click.option("--timezone", metavar="ZONE", help="Of a table's times that name none. [default: UTC]"),
    sheet=click.option("--sheet", help="Which of a workbook's sheets."),
    encoding=click.option("--encoding", help="Of CSV or TSV. [default: UTF-8]"),
)
context = _gathered(
    "where",
    context=click.option("--context", multiple=True, metavar="CONDITION", help="Exactly these conditions. Repeatable."),
    no_context=click.option("--no-context", is_flag=True, default=None, help="Only frames with no conditions."),
)
speakers = _gathered(
    "who",
    speaker=click.option("--speaker", multiple=True, help="Only what they said. Repeatable."),
    speakers=click.option("--speakers", "--speaker-file", type=_FILE, help="A file with a speaker on each line."),
)
schedule = _gathered(
    "learning",
    schedule=click.option("--schedule", type=click.Choice(["counting", "recency"]), help="Of the consensus."),
    rate=click.option("--rate", type=float, help="Under recency. [default: 1/n]"),
    shuffles=click.option("--shuffles", type=int, metavar="N", help="Under recency: the mean over N random orders."),
    seed=click.option("--seed", type=int, help="Of the shuffles. [default: 0]"),
)
events_file = click.argument("file", type=click.File("rb"))
yes = click.option("--yes", is_flag=True, help="Do not ask first.")
as_json = click.option("--json", "form", flag_value="json", help="Print JSON lines.")


def forms(command: Command) -> Command:
    return as_json(click.option("--csv", "form", flag_value="csv", help="Print CSV, safe for a spreadsheet.")(command))


def servers(command: Command) -> Command:
    return _addresses(config(command))


def confirm(question: str) -> None:
    """Go on only if the user agrees. With no one to answer, that takes --yes."""
    try:
        if click.confirm(question, err=True):
            return
    except click.Abort:
        click.echo(err=True)
    sys.exit("normfusion: nothing was changed; answer y, or give --yes")


def conditions(where: Given) -> tuple[str, ...] | None:
    if len(where) > 1:
        raise click.UsageError("--context and --no-context exclude each other")
    return where.get("context", ()) if where else None


def speaker_set(who: Given) -> list[str] | None:
    listed = text_lines(who["speakers"]) if "speakers" in who else []
    return [*who.get("speaker", ()), *(line for _, line in listed)] if who else None


def text_lines(path: str) -> list[tuple[int, str]]:
    """Return the lines that are not blank, trimmed and numbered."""
    try:
        with click.open_file(path, encoding="utf-8-sig") as lines:
            return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    except UnicodeError:
        raise click.UsageError(f"{path} is not UTF-8: save it as such") from None


def recency(learning: Given) -> "Recency | None":
    from normfusion.results import Recency

    details = {name: value for name, value in learning.items() if name != "schedule"}
    if learning.get("schedule") == "recency":
        return Recency(**details)
    if details:
        raise click.UsageError(f"--{next(iter(details))} goes with --schedule recency")
    return None


def load(flags: Given) -> "Settings":
    from normfusion.settings import Settings

    return Settings.load(**flags)


def as_variables(flags: Given) -> dict[str, str]:
    """Check the flags, and return them as the variables that a worker takes its settings from."""
    load(flags)
    return {f"NORMFUSION_{name.upper()}": str(value) for name, value in flags.items() if value is not None}
