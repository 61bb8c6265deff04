"""`dsh completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

_SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    bash, zsh:  eval "$(dsh completion bash)"
    fish:       dsh completion fish | source
    """
    click.echo(_SHELLS[shell](ctx.find_root().command, {}, "dsh", "_DSH_COMPLETE").source())
