"""Put one agent on the screen: its earlier turns, all that it does from now on, and what it asks."""

from dsh_agent import (
    APPROVAL,
    QUESTION,
    SESSION_DELTA,
    SESSION_EVENT,
    TURN_ENDED,
    Agent,
    Approval,
    Decision,
    Event,
    Question,
    Session,
    Turn,
)
from dsh_llm import Delta
from rich.text import Text

from .. import approvals
from ..errors import as_command_error
from .cards import approval_rows
from .paint import labelled
from .screen import Screen
from .status import Status
from .view import View

REPLAYED_TURNS = 5


async def follow(agent: Agent, screen: Screen, status: Status) -> None:
    view, logged_error = screen.view, False

    def on_event(session: Session, event: Event) -> None:
        nonlocal logged_error
        if session is agent.session:  # Subagents' events are heard here too.
            view.event(event)
            if event.type == "turn/end":
                logged_error = event.data["reason"] == "error"
            elif event.type in ("assistant/message", "request/usage", "compaction/end"):
                status.update(agent)
            screen.refresh()

    def on_delta(session: Session, delta: Delta) -> None:
        if session is agent.session:
            view.delta(delta)
            screen.refresh()

    def on_end(whose: Agent, turn: Turn) -> None:
        nonlocal logged_error
        if whose is agent:
            if turn.error is not None and not logged_error:  # It could not start, or could not be stored.
                view.say(as_command_error(turn.error).message, "error")
            logged_error = False
            view.rest()
            screen.refresh()

    async def approve(whose: Agent, approval: Approval) -> Decision | None:
        def rows() -> list[Text]:
            return approval_rows(approval, screen.width, screen.output.get_size().rows)

        return approvals.decision(await screen.ask(rows, approvals.CHOICES))

    async def answer(whose: Agent, question: Question) -> str:
        def rows() -> list[Text]:
            return labelled("? ", "\n".join(approvals.question_lines(question)), screen.width, "bold yellow")

        prompt = "Type a number, or your own answer" if question.options else "Type your answer"
        return approvals.answer_to(question, await screen.ask(rows, prompt))

    status.update(agent)
    agent.ctx.on(SESSION_EVENT, on_event)
    agent.ctx.on(SESSION_DELTA, on_delta)
    agent.ctx.on(TURN_ENDED, on_end)
    agent.ctx.on(APPROVAL, approve)
    agent.ctx.on(QUESTION, answer)
    if agent.session.length:
        await _replay(agent, view)


async def _replay(agent: Agent, view: View) -> None:
    events, info = await agent.session.events(), agent.session.info
    starts = [index for index, event in enumerate(events) if event.type == "turn/start"]
    if (earlier := len(starts) - REPLAYED_TURNS) > 0:
        view.say(f"These are the last {REPLAYED_TURNS} of {len(starts):,} turns. For all: dsh sessions show {info.id}")
    for event in events[starts[earlier] if earlier > 0 else 0 :]:
        view.event(event)
    view.rest()
    if info.workspace not in (None, agent.workspace):
        view.say(f"This session began in {info.workspace}. It now works in {agent.workspace}.", "warning")
