"""End a turn in the log so that the next one can follow, however far it got."""

from dsh_llm import Message, ToolCallBlock

from .session import Session

_UNKNOWN = "The turn was interrupted while this tool ran, so its outcome is unknown. Check before you repeat it."
_NOT_STARTED = "The turn was interrupted before this tool ran."


def close_step(session: Session) -> None:
    """Keep a partial answer, answer each open call, and end the step. No tool is run again."""
    session.seal()
    state = session.transcript
    unseen = {"cut_off": True} if session._asking and state.partial is None else {}
    session._asking = False
    if state.partial is not None:
        message = state.partial.message(state.header.get("provider"), state.header.get("model"))
        session.append_message("assistant/message", message, interrupted=True)
    for call in list(state.unanswered.values()):
        answer_interrupted(session, call)
    if state.in_step:
        session.append("step/end", **session.position, **unseen)


def close_turn(session: Session, reason: str, **details: object) -> None:
    close_step(session)
    state = session.transcript
    session.append("turn/end", turn=state.turn, reason=reason, usage=state.turn_usage, **details)


def answer_interrupted(session: Session, call: ToolCallBlock) -> None:
    started = call.id in session.transcript.started
    code, text = ("TOOL_OUTCOME_UNKNOWN", _UNKNOWN) if started else ("TOOL_NOT_STARTED", _NOT_STARTED)
    result = Message.tool_result(call.id, f"Error: {text}", is_error=True)
    session.append_message("tool/result", result, call_id=call.id, name=call.name, error=code)
