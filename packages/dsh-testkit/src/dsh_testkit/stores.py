"""The contract of a session store, as tests. It needs dsh-agent."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import anyio
import pytest
from cordis import Context
from cordis.loader import Patch, boot
from dsh_agent import AgentError, Record, SessionInfo, Sessions, SessionStore, StoredSession
from dsh_llm import ImageBlock, Message

__all__ = ["StoreContract"]

Start: TypeAlias = Callable[[], AbstractAsyncContextManager[Context]]

_INFO = SessionInfo("one", 1, "/work", None, 2, "A title", "test/m", 1)
_IMAGE = ImageBlock(bytes(range(256)), "image/png")


def _check(actual: object, expected: object) -> None:
    if actual != expected:
        pytest.fail(f"The store gave {actual!r}, not {expected!r}.")


def _part(*seqs: int, info: SessionInfo = _INFO) -> StoredSession:
    return StoredSession(
        info, [Record("test/event", seq, 10 + seq, '{"b":"日本\\u0000", "a":1.50}') for seq in seqs], {}
    )


async def _say(ctx: Context, *parts: str | ImageBlock, parent: str | None = None) -> str:
    session = ctx[Sessions].create(parent=parent)
    await anyio.sleep(0.002)  # Times are in milliseconds.
    async with session.writing():
        for part in parts:
            session.append_message("user/message", Message.user(part))
    return session.id


@pytest.mark.anyio
class StoreContract:
    """Subclass it with a fixture `store_patches`: the patches that put your store, empty, in place of SQLite."""

    @pytest.fixture
    def anyio_backend(self) -> str:
        return "asyncio"

    @pytest.fixture
    def open_store(self, dsh_home: Path, store_patches: Sequence[Patch]) -> Start:
        """Each call starts the store anew on the same storage, as another process would."""

        @asynccontextmanager
        async def start() -> AsyncIterator[Context]:
            async with boot("agent", patches=[{"id": "adapters", "disabled": True}, *store_patches]) as ctx:
                yield ctx

        return start

    async def test_what_was_appended_comes_back_exactly_after_a_restart(self, open_store: Start) -> None:
        async with open_store() as ctx:
            store = ctx[SessionStore]
            _check(await store.read("one"), None)
            _check(await store.claim(_INFO), 0)
            await store.append(_part(0, 1, info=replace(_INFO, title="Earlier")))
            await store.append(replace(_part(2), images={"ab": b"\x00\xff"}))
            await store.release("one")
        async with open_store() as ctx:
            _check(await ctx[SessionStore].read("one"), replace(_part(0, 1, 2), images={"ab": b"\x00\xff"}))
            _check(await ctx[SessionStore].claim(_INFO), 3)

    async def test_the_end_of_a_log_is_read_with_only_its_images(self, open_store: Start) -> None:
        async with open_store() as ctx:
            store, session = ctx[SessionStore], await _say(ctx, _IMAGE, "text", ImageBlock(b"last", "image/png"))
            whole = await ctx[Sessions].read(session)
            last = {digest: data for digest, data in whole.images.items() if data == b"last"}
            _check(await store.read(session, 1), StoredSession(whole.info, whole.records[1:], last))
            for start in (3, 4):
                _check(await store.read(session, start), StoredSession(whole.info, [], {}))
            _check(await store.read("absent", 1), None)

    async def test_a_session_has_one_writer_and_any_readers(self, open_store: Start) -> None:
        async with open_store() as one, open_store() as two:
            first, second = one[SessionStore], two[SessionStore]
            await first.claim(_INFO)
            await first.append(_part(0))
            for store in (first, second):
                with pytest.raises(AgentError, match="is running in"):
                    await store.claim(_INFO)
            with pytest.raises(AgentError):
                await second.append(_part(1))
            await second.release("one")
            await first.append(_part(1))
            _check(await second.read("one"), _part(0, 1))
            await first.release("one")
            _check(await second.claim(_INFO), 2)
            with pytest.raises(AgentError):
                await first.append(_part(2))

    async def test_the_claim_of_a_writer_that_is_gone_is_taken_over(self, open_store: Start) -> None:
        async with open_store() as ctx:
            await ctx[SessionStore].claim(_INFO)
            await ctx[SessionStore].append(_part(0))
        async with open_store() as ctx:
            _check(await ctx[SessionStore].claim(_INFO), 1)

    @pytest.mark.parametrize("seqs", [(0, 1), (2,)])
    async def test_an_append_must_begin_where_the_log_ends(self, open_store: Start, seqs: Sequence[int]) -> None:
        async with open_store() as ctx:
            store = ctx[SessionStore]
            await store.claim(_INFO)
            await store.append(_part(0))
            with pytest.raises(AgentError):
                await store.append(_part(*seqs))
            _check(await store.read("one"), _part(0))

    async def test_many_sessions_are_written_at_once(self, open_store: Start) -> None:
        async with open_store() as ctx:
            async with anyio.create_task_group() as tasks:
                for number in range(100):
                    tasks.start_soon(_say, ctx, f"number {number}")
            _check({info.title for info in await ctx[Sessions].list()}, {f"number {n}" for n in range(100)})

    async def test_lists_go_newest_first_and_leave_out_subagents_and_empty_sessions(self, open_store: Start) -> None:
        async with open_store() as ctx:
            sessions = ctx[Sessions]
            first, second, third = [await _say(ctx, text) for text in "abc"]
            child = await _say(ctx, "d", parent=second)
            await _say(ctx)
            await sessions.rename(first, "Renamed")
            _check([(i.id, i.title) for i in await sessions.list()], [(first, "Renamed"), (third, "c"), (second, "b")])
            _check([info.id for info in await sessions.list(limit=1, offset=1)], [third])
            _check([info.id for info in await sessions.list(parent=second)], [child])

    async def test_search_finds_words_phrases_and_cjk(self, open_store: Start) -> None:
        async with open_store() as ctx:
            english = await _say(ctx, "Hello there", "The Café's parse_config() fails\x00 AND stops")
            chinese = await _say(ctx, "请帮我修复数据库连接的bug, hello")
            for query, found in {
                "HELLO": [chinese, english],
                "hello cafe": [english],
                "pars": [english],
                "parse_config": [english],
                '"fails and"': [english],
                '"and fails"': [],
                "数据": [chinese],
                "库": [chinese],
                "据数": [],
                "连接 bug": [chinese],
                "hello OR nothing": [],
                "' \" * ( & | ! \\ :": [],
            }.items():
                _check((query, [hit.session.id for hit in await ctx[Sessions].search(query)]), (query, found))
            _check([hit.seq for hit in await ctx[Sessions].search("stops")], [1])
            later = await _say(ctx, "hello again")
            _check([hit.session.id for hit in await ctx[Sessions].search("hello", limit=1)], [later])

    async def test_delete_erases_a_session_and_its_children_but_not_what_a_fork_shares(self, open_store: Start) -> None:
        async with open_store() as ctx:
            sessions = ctx[Sessions]
            original = await _say(ctx, "unique", _IMAGE)
            child = await _say(ctx, "unique", parent=original)
            fork = await sessions.fork(original)
            _check(len(await sessions.search("unique")), 3)
            await sessions.delete(original)
            _check([await ctx[SessionStore].read(gone) for gone in (original, child)], [None, None])
            _check([hit.session.id for hit in await sessions.search("unique")], [fork.id])
            _check((await sessions.open(fork.id)).derive_messages(), (Message.user("unique"), Message.user(_IMAGE)))
            with pytest.raises(AgentError, match="no session"):
                await sessions.delete(original)
            async with (await sessions.open(fork.id)).writing():
                with pytest.raises(AgentError, match="is running in"):
                    await sessions.delete(fork.id)
