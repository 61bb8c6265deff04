"""A turn's frame in the log: open it, hand over to the loop, and close it whatever happens."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import anyio
from cordis import Context, explain
from dsh_llm import LlmError, Message, well_formed
from pydantic_core import to_jsonable_python

from .errors import AgentError
from .hooks import TURN_STARTED, TURN_STOPPING, AgentLoop
from .inbox import Letter
from .prices import Prices
from .prompt import SystemPrompt
from .session.closing import close_step, close_turn
from .session.session import SESSION_DELTA, SESSION_EVENT, Session
from .turn import CANCELLED, AgentEvent, RunResult, Turn

if TYPE_CHECKING:
    from .agent import Agent

_LAST_WORD_SECONDS = 5
_AGAIN = "You were interrupted. Go on, and give your whole answer from its start."


async def play(agent: Agent, turn: Turn, services: Context, waiting: Sequence[Letter]) -> None:
    def forward(session: Session, event: AgentEvent) -> None:
        if session is agent.session:
            turn._publish(event)

    with ExitStack() as listening:
        effects = [agent.ctx.on(SESSION_EVENT, forward), agent.ctx.on(SESSION_DELTA, forward)] if turn._followed else []
        for effect in effects + (turn._rule.attach(agent) if turn._rule else []):
            listening.callback(effect.dispose)
        agent.ctx.emit(TURN_STARTED, agent, turn)
        agent.session.append("turn/start", turn=agent.session.transcript.turn + 1, model=agent.model)
        try:
            await _open(agent, turn, services, waiting)
            stop = await services[AgentLoop].run_turn(agent)
            turn.stop = turn.stop or stop
        except Exception as error:
            turn.error = error
        except BaseException:
            turn._abort, turn.stop = None, turn.stop or CANCELLED
            close_step(agent.session)
            with anyio.move_on_after(_LAST_WORD_SECONDS, shield=True):
                await agent.ctx.serial(TURN_STOPPING, agent, False)
            raise
        finally:
            turn._abort = None  # From here on, a cancel is too late and a steer starts a new turn.
            _close(agent, turn)


async def _open(agent: Agent, turn: Turn, services: Context, waiting: Sequence[Letter]) -> None:
    session = agent.session
    try:
        chosen = {"system": agent.system, **agent.settings}
        settings = to_jsonable_python({name: value for name, value in chosen.items() if value is not None})
        if settings != (last.data if (last := session.transcript.latest.get("session/settings")) else {}):
            session.append("session/settings", **settings)
        await services[SystemPrompt]._log_notes(agent)
    finally:
        steered = agent.inbox.take_waking()  # They go after the prompt, and other context before it.
        agent.inbox.rescue([*waiting, *steered])
        agent.inbox.deliver()
        for letter in (turn._letter, *steered):
            agent.inbox.log(letter)
    if session.derive_messages()[-1].role == "assistant":  # A resume after half an answer, which providers refuse.
        agent.inbox.log(Letter(Message.user(_AGAIN), "resume"))


def _close(agent: Agent, turn: Turn) -> None:
    session, state = agent.session, agent.session.transcript
    close_step(session)
    for letter in agent.inbox.take_waking():  # The next turn will see what this one had no time for.
        if letter.source is None:
            agent.inbox.log(letter)
    if isinstance(turn.error, LlmError | AgentError):
        close_turn(session, "error", code=turn.error.code, message=well_formed(str(turn.error)))
    elif turn.error is not None:
        close_turn(session, "error", code="UNKNOWN", message=well_formed(explain(turn.error)))
    elif turn.stop is not None:
        close_turn(session, turn.stop.reason, message=turn.stop.message)
    else:
        close_turn(session, "completed")
    prices, spent = agent.ctx.get(Prices), tuple(state.turn_spent)
    output = turn._rule.value if turn._rule else None
    turn.result = RunResult(
        state.answer, state.turn_usage, session.id, state.step, output, lambda: prices.cost(spent) if prices else None
    )
