"""The options that several commands share: what to start, and which model, session and sandbox mode."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .errors import CommandError
from .shell_completion import profiles, providers

if TYPE_CHECKING:
    from dsh_agent import Agent
    from dsh_base import Harness

F = TypeVar("F", bound=Callable[..., Any])

_SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")  # Importing them would slow `--help`.


def boot_options(command: F, default: str = "headless") -> F:
    """Add `--patch` and `--profile`, which arrive as `patches` and `profile`.

    For another default profile, decorate with `partial(boot_options, default="web")`.
    """
    patch = click.option(
        "--patch",
        "patches",
        type=click.Path(readable=False),
        metavar="FILE",
        multiple=True,
        help="Apply a patch file; repeatable.",
    )
    profile = click.option(
        "--profile",
        metavar="NAME",
        default=default,
        show_default=True,
        shell_complete=profiles,
        help="What to start.",
    )
    return patch(profile(command))


def sandbox_option(command: F) -> F:
    """Add `--sandbox`, which arrives as `sandbox`. Give it to `dsh_base.set_sandbox` with each agent."""
    option = click.option(
        "--sandbox",
        type=click.Choice(_SANDBOX_MODES),
        metavar="MODE",
        help="What tools may do without asking: read-only, workspace-write (the default) or danger-full-access.",
    )
    return option(command)


effort_option = click.option("--effort", metavar="NAME", help="Reasoning effort; `dsh models` lists each model's.")


def agent_options(command: F) -> F:
    """They arrive as the fields of `Choice`."""
    model = click.option(
        "-m",
        "--model",
        metavar="PROVIDER/MODEL",
        shell_complete=providers,
        help="A provider alone means its default model.",
    )
    session = click.option("--session", metavar="ID", help="Go on with this session.")
    latest = click.option("-c", "--continue", "latest", is_flag=True, help="Go on with this folder's newest session.")
    return model(effort_option(session(latest(sandbox_option(command)))))


@dataclass(frozen=True, slots=True)
class Choice:
    model: str | None = None
    effort: str | None = None
    session: str | None = None
    latest: bool = False
    sandbox: str | None = None

    def __post_init__(self) -> None:
        if self.latest and self.session is not None:
            raise CommandError("Give --session or --continue, not both.", 2)

    async def agent(self, harness: Harness) -> Agent:
        """An agent that works in the current folder."""
        from dsh_base import set_sandbox

        session = await _latest(harness) if self.latest else self.session
        agent = await harness.agent(self.model, workspace=".", session=session, reasoning_effort=self.effort)
        await set_sandbox(agent, self.sandbox)
        return agent


async def _latest(harness: Harness) -> str:
    from dsh_agent import Sessions

    folder = os.getcwd()
    for info in await harness.ctx[Sessions].list():
        if info.workspace == folder:
            return info.id
    raise CommandError(f"No session has begun in {folder}. `dsh sessions list` shows those of other folders.", 2)
