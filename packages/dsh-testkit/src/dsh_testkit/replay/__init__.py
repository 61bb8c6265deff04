"""An exported session as a regression test that needs no key. It needs the extra `dsh-testkit[agent]`."""

import os
import secrets
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any

from cordis import suggest
from dsh_agent import AGENT_REQUEST, APPROVAL, QUESTION, SESSION_EVENT, TOOL_EXECUTE, Agent, RunResult

from .player import Player, ReplayError
from .recording import read_recording

__all__ = ["ReplayError", "replay"]

# What no second run can repeat: a subagent's log is not in the export, and a long output is kept under a random name.
_ALWAYS_RECORDED = ("subagent", "read_output")


async def replay(
    agent: Agent,
    path: str | os.PathLike[str],
    *,
    recorded: Collection[str] = (),
    ignore: Sequence[str] = (),
    output: Any = None,
) -> list[RunResult[Any]]:
    """Have a new agent go through the session in `path`, and return each turn's result. It has no model afterwards.

    The model's answers and the user's words and decisions come from the file. Tools really run, but for those named in
    `recorded`, which may name notes too. Raises `ReplayError`, with a diff, at the first request that is not the
    recorded one; text that matches a pattern in `ignore` may differ. `output` is the model class of `agent.run`.
    """
    __tracebackhide__ = True
    if agent.session.length:
        raise ValueError("A replay needs a new agent.")
    if isinstance(recorded, str) or isinstance(ignore, str):
        raise TypeError("`recorded` and `ignore` are lists of text.")
    workspace, turns = read_recording(Path(path))
    player = Player(agent, Path(path).name, workspace, {*recorded, *_ALWAYS_RECORDED}, ignore)
    notes = {name for turn in turns for name in turn.notes}
    known = notes | {tool.name for turn in turns for step in turn.steps for tool in step.request.tools}
    for name in set(recorded) - known:
        raise ValueError(f"{path} has no tool or note {name!r}.{suggest(name, known)}")
    ctx, route = agent.ctx, f"replay-{secrets.token_hex(4)}"
    async with AsyncExitStack() as undo:
        for effect in (
            ctx.llm.register_adapter([route], player),
            ctx.on(AGENT_REQUEST, player.compact, prepend=True),
            ctx.on(SESSION_EVENT, player.logged),
            ctx.on(TOOL_EXECUTE, player.execute),
            ctx.on(APPROVAL, player.answer, prepend=True),
            ctx.on(QUESTION, player.answer, prepend=True),
            *(ctx.system_prompt.note(name, partial(player.note, name)) for name in notes & player.recorded),
        ):
            undo.push_async_callback(effect.dispose)
        undo.callback(agent.cancel)
        agent.model = f"{route}/recorded"  # For good: a turn that a plugin starts later must not reach a real model.
        return [await player.play(turn, output) for turn in turns]
