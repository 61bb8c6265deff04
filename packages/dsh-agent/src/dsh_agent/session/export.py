"""A session as a file: JSON lines that hold all of it, and Markdown for people."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime

from pydantic_core import from_json, to_json

from ..errors import AgentError
from .event import DAMAGE, Event, Json, damaged, encode_message
from .store import Record, SessionInfo, StoredSession
from .transcript import Transcript

EXPORT_VERSION = 1


def to_jsonl(session: StoredSession) -> Iterator[str]:
    """A header, the images, then each event. The lines are ASCII, so that no reader splits one."""
    yield _line({"type": "session", "version": EXPORT_VERSION, **asdict(session.info)})
    for digest, data in session.images.items():
        yield _line({"type": "image", "sha256": digest, "base64": base64.b64encode(data).decode()})
    for record in session.records:
        try:
            yield _line({**record._asdict(), "data": from_json(record.data)})
        except DAMAGE as error:
            raise damaged(session.info.id, record) from error


def _line(value: Json) -> str:
    return json.dumps(value, separators=(",", ":")) + "\n"


def from_jsonl(lines: Iterable[str], name: str = "The export") -> StoredSession:
    """Read what `to_jsonl` wrote."""
    info, records, images = None, list[Record](), dict[str, bytes]()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = from_json(line)
            if info is None:
                info = _header(entry, name)
            elif "seq" not in entry:
                images[entry["sha256"]] = base64.b64decode(entry["base64"])
            elif entry["seq"] == len(records):
                records.append(Record(entry["type"], entry["seq"], entry["time"], to_json(entry["data"]).decode()))
            else:
                raise ValueError(f"event {len(records)} is missing")
        except (ValueError, LookupError, TypeError) as error:
            problem = f"it has no {error}" if isinstance(error, KeyError) else error
            raise AgentError(f"{name}, line {number}, is not part of a session: {problem}.", "INVALID_EXPORT") from None
    if info is None:
        raise AgentError(f"{name} is empty.", "INVALID_EXPORT")
    return StoredSession(info, records, images)


def _header(entry: Json, name: str) -> SessionInfo:
    if entry["version"] > EXPORT_VERSION:
        problem = f"{name} is in format {entry['version']}, and this dsh reads up to {EXPORT_VERSION}. Upgrade dsh."
        raise AgentError(problem, "INVALID_EXPORT")
    return SessionInfo(*(entry[name] for name in SessionInfo.__match_args__))


def to_markdown(session: StoredSession) -> Iterator[str]:
    """All that was said and done, also what compaction has since hidden from the model."""
    info = session.info
    began = datetime.fromtimestamp(info.created_at / 1000, UTC)
    yield f"# {_inline(info.title or 'Untitled')}\n\nSession `{info.id}`, begun {began:%Y-%m-%d %H:%M} UTC.\n"
    state = Transcript(session.images)
    for record in session.records:
        try:
            state.apply(event := Event.of(record))
            yield from (f"\n{paragraph}\n" for paragraph in _paragraphs(event))
        except DAMAGE as error:
            raise damaged(info.id, record) from error
    yield from (f"\n{paragraph}\n" for paragraph in _unfinished(state))


def _unfinished(state: Transcript) -> Iterator[str]:
    """What a turn that is running, or was killed, has not put in the history yet."""
    if state.partial is not None:
        yield "## Assistant (unfinished)"
        yield from _blocks(encode_message(state.partial.message(), {}), quoted=False)
    for message in state.queued.values():
        yield "## User (queued)"
        yield from _blocks(encode_message(message, {}), quoted=False)


def _paragraphs(event: Event) -> Iterator[str]:
    data = event.data
    if event.type == "user/message":
        yield f"### Context: {_inline(data['source'])}" if "source" in data else "## User"
        yield from _blocks(data["message"], quoted="source" in data)
    elif event.type == "assistant/message":
        model = _inline(f"{data['message'].get('provider')}/{data['message'].get('model')}")
        yield f"## Assistant ({model}{', interrupted' if data.get('interrupted') else ''})"
        yield from _blocks(data["message"], quoted=False)
    elif event.type == "tool/result":
        yield f"**{'Error from' if data['error'] else 'Result of'} {_inline(data['name'])}**"
        yield from _blocks(data["message"]["content"][0], quoted=True)
    elif event.type == "compaction/summary":
        yield f"### Summary of the {data['hidden']} oldest messages"
        yield from _blocks(data["message"], quoted=True)
    elif event.type == "turn/end" and data["reason"] != "completed":
        yield f"*The turn ended early: {_inline(data.get('message', data['reason']))}*"


def _blocks(holder: Json, *, quoted: bool) -> Iterator[str]:
    for block in holder["content"]:
        if block["type"] == "tool-call":
            yield from (f"**Call to {_inline(block['name'])}**", _fenced(block["arguments"], "json"))
        elif block["type"] == "image":
            yield f"*Image ({_inline(block['media_type'])})*"
        elif block["type"] == "reasoning":
            yield from ("**Reasoning**", _fenced(block["text"]))
        else:
            yield _fenced(block["text"]) if quoted else _prose(block["text"])


def _prose(text: str) -> str:
    """People and models write Markdown. HTML and images in it would act in a viewer, so they become text."""
    lines, fence, sure = [], "", True
    for line in text.splitlines():
        marks = re.fullmatch(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)", line)
        if fence:
            fence = "" if marks and marks[1].startswith(fence) and not marks[2].strip() else fence
        elif marks:
            fence, line = marks[1], line.lstrip()  # Inside a list item, it would end with the item.
        else:
            # Code spans are left as they are, but only while every viewer must agree on where they end.
            sure = not line.strip(" \t") or (sure and _PLAIN_SPANS.fullmatch(line) is not None)
            line = (_ACTIVE_OUTSIDE_CODE if sure else _ACTIVE).sub(_escaped, line)
        lines.append(line)
    return "\n".join([*lines, fence] if fence else lines)  # An answer that was cut short must not swallow the rest.


_ACTIVE = re.compile(r"\\.|<(?=[A-Za-z/!?])|!(?=\[)")
_SPAN = r"`[^`|]++`(?!`)"
_ACTIVE_OUTSIDE_CODE = re.compile(f"{_SPAN}|{_ACTIVE.pattern}")
# A link's target, a web address and a backslash can each take a backtick for their own.
_PLAIN_SPANS = re.compile(rf"(?:(?<![^\s(*]){_SPAN}|(?!\][(:\[]|://|www\.)[^`\\])*+")


def _escaped(found: re.Match[str]) -> str:
    return found[0] if len(found[0]) > 1 else f"\\{found[0]}"


def _inline(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&]", r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"
