"""A request's body, around a history that was encoded at earlier steps."""

from collections.abc import Iterable, Mapping

from pydantic_core import to_json


def join_body(fields: Mapping[str, object], name: str, history: Iterable[bytes]) -> bytes:
    """A JSON object of the fields that are not None, which ends in a list of items that are already encoded."""
    head = to_json({key: value for key, value in fields.items() if value is not None})
    return b"".join((head[:-1], b',"%b":[' % name.encode(), b",".join(history), b"]}"))
