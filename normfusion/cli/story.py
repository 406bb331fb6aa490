"""This is the story of `normfusion demo`. The testimony is made up, and every figure comes back from the pipeline."""

from itertools import islice

import click

from normfusion.cli import output
from normfusion.client.blocking import BlockingClient, BlockingSubscription
from normfusion.events.models import Event, Retraction, Testimony


def _shoes(speaker: str, status: str, reliability: float) -> Testimony:
    where = {"population": "Flarps", "behavior": "wearing shoes", "context": "in public"}
    return Testimony(id=speaker, speaker=speaker, status=status, reliability=reliability, **where)


def _calls(month: str, status: str, commuters: range) -> list[Event]:
    where = {"population": "commuters", "behavior": "taking calls", "context": "on the train"}
    return [
        Testimony(id=f"{month}-{number}", speaker=f"commuter {number}", status=status, reliability=0.6, **where)
        for number in commuters
    ]


CHAPTERS: list[tuple[str, list[Event]]] = [
    (
        "On the island of the Flarps, Mary whispers that you need not wear shoes in public. We trust her at 0.9.",
        [_shoes("mary", "omissible", 0.9)],
    ),
    (
        "Demarcus, just scolded by his boss, yells that you must. We trust that at 0.3.",
        [_shoes("demarcus", "obligatory", 0.3)],
    ),
    (
        "Elsewhere, in March, eight commuters say that it is fine to take calls on the train.",
        _calls("march", "permitted", range(8)),
    ),
    ("The app sends all eight again by mistake.", _calls("march", "permitted", range(8))),
    (
        "By June the trains are crowded, and ten others say that it is forbidden.",
        _calls("june", "forbidden", range(8, 18)),
    ),
    (
        "Two of the March answers are withdrawn.",
        [
            Retraction(id=f"march-{n}", population="commuters", behavior="taking calls", context="on the train")
            for n in (0, 1)
        ],
    ),
]


def tell(client: BlockingClient) -> None:
    with client.subscribe() as flips:
        seen = 0
        for words, events in CHAPTERS:
            click.echo(f"\n{words}")
            client.send(events, wait=True)
            frames = [frame for population in client.populations() for frame in client.list(population)]
            published = sum(frame.version for frame in frames)
            _show(flips, published - seen)
            seen = published

    click.echo("\nWhat Redis holds now:\n")
    output.frames(None, frames)
    click.echo("\nBelief is Dempster's verdict, which a modest majority drives near 1. Consensus shows how many agree.")


def _show(flips: BlockingSubscription, count: int) -> None:
    if count:
        output.flips_header()
        output.flips(None, islice(flips, count))
    else:
        click.secho("Nothing flips.", dim=True)
