"""`dsh sessions`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from ..errors import CommandError
from ..options import boot_options
from ..runner import run_command
from ..safe_text import note, one_line, plain, table

if TYPE_CHECKING:
    from dsh_agent import Prices, SessionInfo, Sessions, Spent, Transcript

_SHOWN = 30

_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def sessions() -> None:
    """List, read, search, fork, export and delete sessions."""


def _use(boot: dict[str, Any], work: Callable[[Sessions, Prices | None], Awaitable[None]]) -> None:
    async def run() -> None:
        from dsh_agent import Prices, Sessions
        from dsh_base import Harness

        async with Harness(**boot) as harness:
            await work(harness.ctx[Sessions], harness.ctx.get(Prices))

    run_command(run)


def _facts(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__match_args__}


def _row(info: SessionInfo) -> list[str]:
    return [info.id, f"{datetime.fromtimestamp(info.updated_at / 1000):%Y-%m-%d %H:%M}", str(info.turns), info.title]


@sessions.command("list")
@click.option("-n", "--limit", type=click.IntRange(1, 1 << 31), help=f"At most so many; {_SHOWN} on a terminal.")
@click.option("--parent", metavar="ID", help="List this session's subagents.")
@_as_json
@boot_options
def list_(limit: int | None, parent: str | None, as_json: bool, **boot: Any) -> None:
    """List sessions, the most recently used first."""

    async def work(sessions: Sessions, prices: Prices | None) -> None:
        cut = limit is None and not as_json and sys.stdout.isatty()
        found = await sessions.list(parent=parent, limit=_SHOWN + 1 if cut else limit)
        if as_json:
            print(json.dumps(list(map(_facts, found))))
        elif found:
            print(table([["ID", "LAST USED", "TURNS", "TITLE"], *map(_row, found[:_SHOWN] if cut else found)]))
            if cut and len(found) > _SHOWN:
                note("There are more. See them with --limit.")
        else:
            note("There are no sessions.")

    _use(boot, work)


@sessions.command()
@click.argument("query", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(1, 1 << 31), default=_SHOWN, help="At most so many sessions.")
@_as_json
@boot_options
def search(query: tuple[str, ...], limit: int, as_json: bool, **boot: Any) -> None:
    """Find the sessions that have all these words and "quoted phrases"."""

    async def work(sessions: Sessions, prices: Prices | None) -> None:
        hits = await sessions.search(" ".join(query), limit=limit)
        if as_json:
            print(json.dumps([{**_facts(hit.session), "seq": hit.seq, "snippet": hit.snippet} for hit in hits]))
            return
        for hit in hits:
            session_id, used, _, title = _row(hit.session)
            print(plain(f"{session_id}  {used}  {title}\n    {one_line(hit.snippet, 200)}"))
        if not hits:
            note("No session matches.")

    _use(boot, work)


@sessions.command()
@click.argument("session_id", metavar="ID")
@_as_json
@boot_options
def show(session_id: str, as_json: bool, **boot: Any) -> None:
    """Print a conversation, then each turn's tokens and cost. With --json, only its facts and those figures."""

    async def work(sessions: Sessions, prices: Prices | None) -> None:
        from dsh_agent import to_markdown

        session = await sessions.open(session_id)
        turns, total = _spending(session.transcript, prices)
        if as_json:
            by_turn = [{"turn": turn, **figures} for turn, figures in turns.items()]
            print(json.dumps({**_facts(session.info), **total, "by_turn": by_turn}))
            return
        sys.stdout.writelines(map(plain, to_markdown(await sessions.read(session_id))))
        rows = [_cells(str(turn), figures) for turn, figures in (*turns.items(), ("all", total))]
        print("\n" + table([["TURN", "TOKENS IN", "CACHED", "OUT", "COST"], *rows]))

    _use(boot, work)


def _spending(transcript: Transcript, prices: Prices | None) -> tuple[dict[int, dict[str, Any]], dict[str, Any]]:
    from dsh_llm import Usage

    def figures(requests: list[Spent]) -> dict[str, Any]:
        usage = sum((request.usage for request in requests if request.usage), Usage())
        cost, at_least = (prices.cost(requests), prices.at_least(requests)) if prices else (None, 0.0)
        return {"usage": _facts(usage), "cost": cost, "at_least": at_least}

    turns: dict[int, list[Spent]] = {}
    for request in transcript.spent:
        turns.setdefault(request.turn, []).append(request)
    return {turn: figures(requests) for turn, requests in turns.items()}, figures(transcript.spent)


def _cells(label: str, figures: dict[str, Any]) -> list[str]:
    from dsh_base import describe_cost

    usage = figures["usage"]
    sent = usage["input_tokens"] + usage["cache_read_tokens"] + usage["cache_write_tokens"]
    counts = (f"{count:,}" for count in (sent, usage["cache_read_tokens"], usage["output_tokens"]))
    return [label, *counts, describe_cost(figures["cost"], figures["at_least"])]


@sessions.command()
@click.argument("session_id", metavar="ID")
@click.option("--turn", type=click.IntRange(0), help="The last turn to copy; by default, the last that has ended.")
@boot_options
def fork(session_id: str, turn: int | None, **boot: Any) -> None:
    """Copy a session, and print the copy's id."""

    async def work(sessions: Sessions, prices: Prices | None) -> None:
        print((await sessions.fork(session_id, turn)).id)

    _use(boot, work)


@sessions.command()
@click.argument("session_id", metavar="ID")
@click.argument("title", nargs=-1, required=True)
@boot_options
def rename(session_id: str, title: tuple[str, ...], **boot: Any) -> None:
    """Give a session a title."""
    _use(boot, lambda sessions, _: sessions.rename(session_id, " ".join(title)))


@sessions.command()
@click.argument("session_id", metavar="ID")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["md", "jsonl"]),
    help="Markdown, unless FILE ends in .jsonl. JSON lines hold everything, images too.",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False), metavar="FILE", help="Write a new file, not stdout.")
@boot_options
def export(session_id: str, kind: str | None, output: str | None, **boot: Any) -> None:
    """Write a session as Markdown or JSON lines."""

    async def work(sessions: Sessions, prices: Prices | None) -> None:
        from dsh_agent import to_jsonl, to_markdown

        stored = await sessions.read(session_id)
        as_lines = kind == "jsonl" or (kind is None and (output or "").lower().endswith(".jsonl"))
        pieces = to_jsonl(stored) if as_lines else map(plain, to_markdown(stored))
        _write(output, pieces) if output else sys.stdout.writelines(pieces)

    _use(boot, work)


def _write(path: str, pieces: Iterable[str]) -> None:
    try:
        with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(pieces)
    except FileExistsError:
        raise CommandError(f"{path} exists, and was left as it is. Name a new file.", 2) from None
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None


@sessions.command()
@click.argument("session_ids", metavar="ID...", nargs=-1, required=True)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first. Without a terminal, it never asks.")
@boot_options
def delete(session_ids: tuple[str, ...], yes: bool, **boot: Any) -> None:
    """Erase sessions for good, with their images, kept output and subagents."""
    if not yes and sys.stdin.isatty():
        click.confirm(plain(f"Erase {', '.join(session_ids)} for good?"), abort=True, err=True)

    async def work(sessions: Sessions, prices: Prices | None) -> None:
        from dsh_agent import SESSION_DELETED

        # In one call, since each call rewrites the search index.
        named = dict.fromkeys(map(str.strip, session_ids))
        sessions.ctx.on(SESSION_DELETED, lambda gone: note(f"Deleted {gone}.") if gone in named else None)
        await sessions.delete(*named)

    _use(boot, work)
