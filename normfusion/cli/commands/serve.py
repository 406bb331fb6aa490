import click

from normfusion.cli import options


@click.command()
@click.option("--host", help="Anything but loopback needs NORMFUSION_HTTP_TOKEN. [default: 127.0.0.1]")
@click.option("--port", type=int, help="0 takes a free one. [default: 8420]")
@options.servers
def serve(host: str | None, port: int | None, flags: options.Given) -> None:
    """Serve the live page and the HTTP API. It keeps no state, so run as many as you like."""
    from normfusion.client.client import Client
    from normfusion.web.server import run

    run(Client(options.load(flags | {"http_host": host, "http_port": port})))
