"""The `dsh` command. Its subcommands come from the entry-point group `dsh.commands`."""

import atexit
import gc
import io
import os
import sys
from functools import cached_property, partial
from importlib.metadata import EntryPoints, entry_points
from typing import Any

import click
from click.core import ParameterSource

from .errors import CommandError
from .options import Choice, agent_options, boot_options
from .runner import run_command

_PACKAGES = {"acp": "dsh-acp", "mcp": "dsh-mcp", "web": "dsh-web", "worker": "dsh-cluster"}


class _Commands(click.Group):
    @cached_property
    def _entries(self) -> EntryPoints:
        return entry_points(group="dsh.commands")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._entries.names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._entries.names:
            return None
        entry = self._entries[cmd_name]
        try:
            command: click.Command = entry.load()
        except Exception as error:
            return _broken(cmd_name, f"{entry.dist.name if entry.dist else entry.value} failed to import: {error!r}")
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name in self._entries.names or name.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if name in _PACKAGES:
            raise CommandError(f"`dsh {name}` needs the package {_PACKAGES[name]}, which is not installed.", 2)
        from cordis import suggest

        advice = ' For a prompt, use dsh run "PROMPT".' if " " in name else suggest(name, self._entries.names)
        raise CommandError(f"There is no command {name!r}.{advice}", 2)


def _broken(name: str, problem: str) -> click.Command:
    """A broken package costs only its own command."""

    @click.command(name, help=f"Broken: {problem}", context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1)
    def broken(arguments: object) -> None:
        raise CommandError(problem, 2)

    return broken


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@agent_options
@partial(boot_options, default="chat")
@click.version_option(package_name="dsh-cli", prog_name="dsh")
@click.pass_context
def main(ctx: click.Context, /, patches: tuple[str, ...], profile: str, **chosen: Any) -> None:
    """DeepSeek Harness for Python: an agent harness in which everything is a plugin.

    With no command, it is a chat in the current folder. To try it with no key: dsh -m echo
    """
    # Start-up makes little garbage, and exit frees all of it: collecting took a seventh of a short run.
    gc.set_threshold(50_000, 2, 5)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    if ctx.invoked_subcommand is None:
        _chat(Choice(**chosen), patches, profile)
        return
    for option in ctx.command.params:
        if ctx.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE:
            flag = option.opts[-1]
            raise CommandError(f"Put {flag} after the command, as in: dsh {ctx.invoked_subcommand} {flag} ...", 2)


def _chat(choice: Choice, patches: tuple[str, ...], profile: str) -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise CommandError("The chat needs a terminal. For pipes and scripts use `dsh run`; see `dsh --help`.", 2)

    status = 0

    async def work() -> None:
        nonlocal status
        from dsh_base import Harness

        from .chat.conversation import Conversation

        async with Harness(patches, profile=profile, watch=True) as harness:
            status = await Conversation(harness, choice).run()

    run_command(work)
    sys.exit(status)
