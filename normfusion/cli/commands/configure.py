import sys

import click

from normfusion.cli import options


@click.command()
@options.rules
@click.option("--dry-run", is_flag=True, help="Only say how many verdicts and rulings would change.")
@options.yes
@options.as_json
@options.servers
def configure(dry_run: bool, yes: bool, form: str | None, flags: options.Given) -> None:
    """Change stored settings, with producers and workers running.

    Only the settings given as flags change, whatever their defaults. Each frame is judged once, and subscribers get
    only what differs. Testimony that a horizon has expired never comes back, so at a terminal it asks first.
    """
    from normfusion.cli.output import json_lines, note, plural
    from normfusion.client.blocking import BlockingClient
    from normfusion.theory.rules import Rules

    wanted = {name: flags[name] for name in Rules.model_fields if name in flags}
    with BlockingClient(options.load(flags)) as client:
        if wanted.get("horizon", "off") != "off" and sys.stdin.isatty() and not (dry_run or yes):
            options.confirm(f"Remove all testimony that is over {wanted['horizon']} old, now and from now on?")
        done = client.configure(dry_run=dry_run, **wanted)
    if form:
        return json_lines([done])
    if not done.changes:
        return note("The settings are as asked already.")
    changes = ", ".join(f"{name} from {old} to {new}" for name, (old, new) in done.changes.items())
    counts = f"{plural(done.verdicts, 'verdict')} and {plural(done.rulings, 'ruling')}"
    return click.echo(
        f"Changing {changes} would change {counts}." if dry_run else f"Changed {changes}, and so {counts}."
    )
