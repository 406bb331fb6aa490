import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the shell's completion script.

    For example, in .bashrc: eval "$(normfusion completion bash)".
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "normfusion", "_NORMFUSION_COMPLETE").source())
