"""The model sees something if and only if it is logged."""

from itertools import zip_longest

from dsh_llm import GenerateOptions, LlmError, Message
from pydantic_core import to_jsonable_python

from .event import encode_header
from .session import Session


def assert_logged(session: Session, options: GenerateOptions) -> None:
    """Refuse a request that the log does not derive. An honest one shares the log's own tuple, so this is cheap."""
    logged = session.derive_messages()
    if options.messages is not logged:
        for position, (sent, kept) in enumerate(zip_longest(options.messages, logged)):
            if sent is not kept and sent != kept:
                raise _differs(f"message {position} is {_show(sent)} in the request and {_show(kept)} in the log")
    if not session._has_header(options):
        header, known = to_jsonable_python(encode_header(options)), session.transcript.header
        if fields := sorted(name for name in {*header, *known} if header.get(name) != known.get(name)):
            raise _differs(f"`{'` and `'.join(fields)}` changed after being logged")


def _show(message: Message | None) -> str:
    return "absent" if message is None else f"{message.role} {list(message.content)!r:.200}"


def _differs(detail: str) -> LlmError:
    return LlmError(
        f"A request differs from the session log: {detail}. A plugin must log what it shows the model.",
        "UNLOGGED_REQUEST",
    )
