"""This package is the `normfusion` command. `commands/` has each subcommand, and the other modules what they share."""

import logging
import os
import signal
import sys
from importlib import import_module

import click

from normfusion.errors import NormfusionError
from normfusion.names.display import printable

_SECTIONS = {
    "Running": ["demo", "dev", "worker", "serve", "init", "send", "fold"],
    "Asking": ["may", "query", "watch", "explain", "compare", "plot"],
    "Operating": ["status", "rejected", "erase", "drop", "rename", "configure", "export", "completion"],
    "From the papers": ["audit", "norms", "stats", "reliability"],
}
_COMMANDS = [name for names in _SECTIONS.values() for name in names]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:11}", self.commands[name].get_short_help_str(200)) for name in names])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except NormfusionError as error:
            sys.exit(f"normfusion: {printable(str(error))}")
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            _drop_output()
            sys.exit(128 + signal.SIGPIPE)
        except OSError as error:  # such as a full disk
            _drop_output()
            sys.exit(f"normfusion: {printable(str(error))}")


def _drop_output() -> None:
    """Discard standard output, or Python would try to write it again on exit and report that as well."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="normfusion", message="normfusion %(version)s")
def main() -> None:
    """Learn what a population believes is obligatory, optional or forbidden.

    Settings come from flags, then NORMFUSION_* variables, then normfusion.toml. Start with `normfusion demo`.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses BLAS, and its threads slow the start
    logging.basicConfig(level=logging.CRITICAL)  # the libraries log each retry; we report the outcome, once


for name in _COMMANDS:
    main.add_command(getattr(import_module(f"normfusion.cli.commands.{name}"), name))
