import click

from normfusion.cli import options


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print each as an object: source, error, key and value.")
@options.servers
def rejected(as_json: bool, flags: options.Given) -> None:
    """Print the rejected events, one to a line, to be mended and sent again.

    Each line's error goes to standard error: `normfusion rejected > mend.jsonl` leaves a file to edit.
    """
    import asyncio
    import sys

    from normfusion.backends.kafka.admin import Admin
    from normfusion.backends.kafka.consumer import Consumer
    from normfusion.backends.kafka.rejections import RejectedRecord, read_rejected
    from normfusion.backends.kafka.topics import Topics
    from normfusion.cli import output
    from normfusion.names.display import printable

    settings = options.load(flags)

    def as_object(record: RejectedRecord) -> None:
        key, value = (None if each is None else each.decode(errors="replace") for each in (record.key, record.value))
        output.json_lines([{"source": record.place, "error": record.error, "key": key, "value": value}])

    def as_line(record: RejectedRecord, number: int) -> None:
        output.note(f"line {number} ({record.place}): {record.error}")
        line = b" ".join((record.value or b"").splitlines())
        click.echo(printable(line.decode(errors="replace")) if sys.stdout.isatty() else line)

    async def read() -> int:
        seen = set()  # a crash may have repeated one
        async with Admin(settings) as admin, Consumer(settings) as consumer:
            partitions = await admin.partitions(Topics(settings).rejected)
            async for record in read_rejected(
                consumer, await consumer.beginnings(partitions), await consumer.ends(partitions)
            ):
                if (mark := hash(record)) not in seen:
                    seen.add(mark)
                    as_object(record) if as_json else as_line(record, len(seen))
        return len(seen)

    output.note(f"{output.plural(asyncio.run(read()), 'rejection')}.")
