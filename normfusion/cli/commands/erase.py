import click

from normfusion.cli import options


@click.command()
@click.argument("speaker")
@click.option("--time", help="Only what they said up to then: RFC 3339 or epoch milliseconds. [default: all so far]")
@click.option("--wait/--no-wait", default=True, help="Return once Redis has forgotten. [default: wait]")
@click.option("--purge", is_flag=True, help="Take it out of the log now, and wait. [default: within a day]")
@options.servers
def erase(speaker: str, time: str | None, wait: bool, purge: bool, flags: options.Given) -> None:
    """Withdraw all that a speaker has said, in every frame, and remove it from Redis and the log. It cannot be undone.

    It says how many testimonies went, and exits with 1 if the speaker has none and never had.
    """
    from normfusion.cli.forgetting import copies
    from normfusion.cli.output import note, plural
    from normfusion.client.blocking import BlockingClient
    from normfusion.errors import NotFound

    if purge and not wait:
        raise click.UsageError("--purge and --no-wait exclude each other")
    until, whose = int(time) if time and time.isdecimal() else time, f"{speaker!r}" + (f" up to {time}" if time else "")
    with BlockingClient(options.load(flags)) as client:
        if not wait:
            client.send({"type": "erasure", "speaker": speaker, "time": until})
            return note(f"Sent an erasure of {whose}. Without waiting, there is no telling whether anything matched.")
        erased = client.erase(speaker, until, purge=purge)
        if not (erased.now or erased.earlier):
            others = ", ".join(map(repr, client.other_spellings(speaker)[:5]))
            hint = f"; speakers are exact, so did you mean {others}?" if others else ""
            raise NotFound(f"erased 0 testimonies: there were none by {whose}{hint}")
        earlier = f", after {erased.earlier:,} earlier" if erased.earlier else ""
        went = plural(erased.now, "testimony", "testimonies")
        return note(f"Erased {went} by {whose}{earlier}. {copies(client, is_purged=purge)}")
