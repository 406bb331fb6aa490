import click

from normfusion.cli import options


@click.command()
@click.argument("speaker")
@click.option("--time", help="Only what they said up to then: RFC 3339 or epoch milliseconds. [default: now]")
@click.option("--wait/--no-wait", default=True, help="Return once Redis has forgotten. [default: wait]")
@options.servers
def erase(speaker: str, time: str | None, wait: bool, flags: options.Given) -> None:
    """Withdraw all that a speaker has said, in every frame, and take it out of Redis. It cannot be undone."""
    from normfusion.cli.output import note
    from normfusion.client.blocking import BlockingClient

    until = int(time) if time and time.isdecimal() else time
    with BlockingClient(options.load(flags)) as client:
        client.send({"type": "erasure", "speaker": speaker, "time": until}, wait=wait)
    done = "Redis holds nothing readable of" if wait else "Sent an erasure of"
    note(
        f"{done} what {speaker!r} said up to {time or 'now'}. Kafka still does, until you export into a new namespace."
    )
