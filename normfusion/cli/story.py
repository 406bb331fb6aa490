"""This is the story of `normfusion demo`. The testimony is made up, and every figure comes back from the pipeline."""

from itertools import islice

import click

from normfusion.cli import output
from normfusion.client.blocking import BlockingClient
from normfusion.events import Event, Testimony
from normfusion.results import RulingChange

_CALLS, _TRAIN, _QUIET = "taking calls", "on the train", "in the quiet car"


def _say(tag: str, status: str, commuters: range, *context: str) -> list[Event]:
    return [
        Testimony(
            id=f"{tag}-{n}",
            speaker=f"commuter {n}",
            population="commuters",
            behavior=_CALLS,
            context=context,
            status=status,
        )
        for n in commuters
    ]


CHAPTERS: list[tuple[str, list[Event], list[str]]] = [
    ("Three commuters say that it is fine.", _say("march", "allowed", range(3), _TRAIN), [_TRAIN]),
    (
        "Twenty-seven more agree, and four do not.",
        _say("march", "allowed", range(3, 30), _TRAIN) + _say("march", "forbidden", range(30, 34), _TRAIN),
        [_TRAIN],
    ),
    (
        "One of the four says so fifty times more. Each speaker counts once.",
        [event for turn in range(50) for event in _say(f"again {turn}", "forbidden", range(30, 31), _TRAIN)],
        [_TRAIN],
    ),
    (
        "Twelve say that the quiet car is another matter.",
        _say("quiet", "forbidden", range(12), _TRAIN, _QUIET),
        [_TRAIN, _QUIET],
    ),
    (
        "By June the trains are crowded, and twenty-six change their minds.",
        _say("june", "forbidden", range(26), _TRAIN),
        [_TRAIN],
    ),
]
"""Each chapter has its words, its events, and the situation that is then asked about."""


def tell(client: BlockingClient) -> None:
    click.secho("\nMay I take calls on the train?", bold=True)
    with client.rulings() as changes:
        seen = 0
        for words, events, facts in CHAPTERS:
            click.echo(f"\n{words}")
            client.send(events, wait=True)
            frames = client.list("commuters")
            if new := sum(frame.ruling_version for frame in frames) - seen:
                output.changes_header(None, RulingChange)
                output.changes(None, islice(changes, new))
                seen += new
            found = client.may(_CALLS, facts, ["commuters"])
            click.echo(f"May I, {facts[-1]}? {click.style(found.answer.capitalize() + '.', bold=True)} {found.reason}")

    click.echo("\nWhat Redis holds now:\n")
    output.frames(None, frames)
    click.echo("\nAct on the ruling. The verdict weighs speakers as witnesses, so even one or two can make it true.")
