"""`dsh keys`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from ..api_keys import key_variable, store_key
from ..errors import CommandError
from ..options import boot_options
from ..runner import run_command
from ..safe_text import note, table
from ..shell_completion import providers

if TYPE_CHECKING:
    from dsh_llm import Credentials, Llm

_MAX_INPUT = 1 << 16


@click.group()
def keys() -> None:
    """Store, list and remove API keys."""


def _with_services(patches: tuple[str, ...], profile: str, act: Callable[[Llm, Credentials], None]) -> None:
    async def work() -> None:
        from dsh_base import Harness
        from dsh_llm import Credentials

        async with Harness(patches, profile=profile) as harness:
            act(harness.llm, harness.ctx[Credentials])

    run_command(work)


@keys.command("set")
@click.argument("provider", shell_complete=providers)
@click.argument("unexpected", nargs=-1, metavar="")
@boot_options
def set_key(provider: str, unexpected: tuple[str, ...], patches: tuple[str, ...], profile: str) -> None:
    """Store the key of PROVIDER, or of a variable such as MY_KEY.

    The key is asked for, or read from standard input.
    """
    if unexpected:
        raise CommandError(
            "A key on the command line ends up in shell history. Leave it out, and you will be asked.", 2
        )
    variables: list[str] = []
    _with_services(patches, profile, lambda llm, _: variables.append(key_variable(llm, provider)))
    (variable,) = variables
    # Between the two starts, because Ctrl-C cannot interrupt a prompt inside the event loop.
    pasted = _ask(variable)
    _with_services(patches, profile, lambda _, credentials: note(store_key(credentials, variable, pasted)))


def _ask(variable: str) -> str:
    if sys.stdin.isatty():
        try:
            return str(click.prompt(variable, hide_input=True, err=True)).strip()
        except click.Abort:
            sys.exit(130)
    if not (key := sys.stdin.buffer.read(_MAX_INPUT).decode("utf-8-sig", "replace").strip()):
        raise CommandError("Standard input holds no key.", 2)
    return key


@keys.command("list")
@boot_options
def list_keys(patches: tuple[str, ...], profile: str) -> None:
    """Show where each provider's key comes from. No key is shown."""

    def show(llm: Llm, credentials: Credentials) -> None:
        rows = [["PROVIDER", "VARIABLE", "FOUND AS"]]
        for provider in llm.list_providers():
            if provider.key_env is not None:
                found = credentials.find(provider.key_env)
                source = (
                    "-" if found is None else "the environment" if found.source == provider.key_env else found.source
                )
                rows.append([provider.id, provider.key_env, source])
            elif provider.has_key:
                rows.append([provider.id, "", "`api_key` in its config"])
        click.echo(table(rows))

    _with_services(patches, profile, show)


@keys.command("remove")
@click.argument("provider", shell_complete=providers)
@boot_options
def remove_key(provider: str, patches: tuple[str, ...], profile: str) -> None:
    """Forget the stored key of PROVIDER, or of a variable."""

    def remove(llm: Llm, credentials: Credentials) -> None:
        variable = key_variable(llm, provider)
        credentials.store(variable, None)
        found = credentials.find(variable)
        note(f"No {variable} is stored now." + (f" {found.source} still supplies one." if found else ""))

    _with_services(patches, profile, remove)
