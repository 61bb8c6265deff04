"""The `dsh` command. Its subcommands come from the entry-point group `dsh.commands`."""

import io
import sys
from functools import cached_property
from importlib.metadata import EntryPoints, entry_points

import click

from .running import CommandError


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


def _broken(name: str, problem: str) -> click.Command:
    """A broken package costs only its own command."""

    @click.command(name, help=f"Broken: {problem}", context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1)
    def broken(arguments: object) -> None:
        raise CommandError(problem, 2)

    return broken


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="dsh-cli", prog_name="dsh")
def main() -> None:
    """DeepSeek Harness for Python: an agent harness in which everything is a plugin.

    To try it with no key: dsh run -m echo "Hello"
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
