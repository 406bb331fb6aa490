import os
from typing import Any

import click

from normfusion.cli import options


@click.command()
@options.servers
@options.rules
@options.partitions
@click.option("--web-port", type=int, help="For /healthz, /readyz and /metrics. [default: a free one]")
@click.option("--log-format", type=click.Choice(["text", "json"]))
@click.option("--skip-lost", is_flag=True, default=None, help="Go on past input that expired before it was read.")
def worker(flags: options.Given, **own: Any) -> None:
    """Run one worker. Start more to scale.

    It creates the topics that are missing, and waits for a server that is away. The rules' defaults are for a new
    pipeline: one that exists goes on as stored.
    """
    from normfusion.launch import WORKER, WORKER_DEFAULTS

    os.execve(WORKER[0], WORKER, WORKER_DEFAULTS | os.environ | options.as_variables(flags | own))
