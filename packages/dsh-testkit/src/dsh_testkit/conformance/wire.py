"""Look into requests and cut responses short, knowing nothing of their protocol."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ..loopback import Request, Response

Place = tuple[str | int, ...]


def body(response: Response) -> bytes:
    return b"".join(piece for piece in response.pieces if isinstance(piece, bytes))


def cut(response: Response, word: str, *, whole_lines: bool = False) -> Response:
    """The response up to the middle of `word`, or up to the line that holds it."""
    head, found, _ = body(response).partition(word.encode())
    if not found:
        raise ValueError(f"The sample response must hold {word!r}, which the suite passed in, as plain bytes.")
    return replace(response, pieces=[head[: head.rfind(b"\n") + 1] if whole_lines else head + found[:2]])


def then_silence(response: Response) -> Response:
    return replace(response, pieces=[*response.pieces, math.inf])


def values(request: Request) -> dict[Place, object]:
    """Each value in a request, containers included, by its place."""
    try:
        document = request.json
    except ValueError:
        document = request.body
    return dict(_walk({"path": request.path, "body": document}, ()))


def changes(one: Request, other: Request) -> set[Place]:
    """The places where two requests differ."""
    first, second = values(one), values(other)
    return {place for place in first.keys() | second.keys() if first.get(place) != second.get(place)}


def _walk(value: object, place: Place) -> Iterator[tuple[Place, object]]:
    yield place, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(inner, (*place, key))
