"""The loop's seam, and the live hooks through which policies steer it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cordis import Emit, Serial, Service, Waterfall
from dsh_llm import Failure, GenerateOptions

if TYPE_CHECKING:
    from .agent import Agent
    from .turn import Turn


@dataclass(frozen=True, slots=True)
class Stop:
    """Why a turn ends before the model has finished."""

    reason: str
    """For programs, such as "max-steps"."""
    message: str


WORKSPACE: Waterfall[str, Awaitable[str]] = Waterfall("agent/workspace")
"""Turn the folder that a new agent was given into its real path, on the machine where its tools work."""

TURN_STARTED: Emit[Agent, Turn] = Emit("agent/turn-started")
"""A turn has the session, and is about to log its first event."""

TURN_ENDED: Emit[Agent, Turn] = Emit("agent/turn-ended")
"""A turn is over. It is also sent for one that could not start, whose `error` is in no log."""

AGENT_REQUEST: Waterfall[Agent, GenerateOptions, Awaitable[GenerateOptions]] = Waterfall("agent/request")
"""Change a request's model, prompt, tools or settings before they are logged. Messages come only from the log."""

REQUEST_ERROR: Serial[Agent, Failure, int, bool] = Serial("agent/request-error")
"""A request failed, after that many retries of its model in this step. Return `True` to try again."""

TURN_STOPPING: Serial[Agent, bool, Stop] = Serial("agent/turn-stopping")
"""A step has ended; the flag says whether another would follow. Return a `Stop` to end the turn.

A turn that is cut off in mid-step, by a cancel or a time limit, sends it too, with the reason in `agent.turn.stop`.
"""


class AgentLoop(Service, ABC):
    """`ctx.agent_loop`. The agent opens the turn, logs the user's message, and closes whatever is left open."""

    key = "agent_loop"

    @abstractmethod
    async def run_turn(self, agent: Agent) -> Stop | None:
        """Take steps until the model has answered (`None`) or must stop. Raise to fail the turn.

        Call `agent.inbox.deliver()` before each step, and go on while `agent.inbox.wakes`.
        """
