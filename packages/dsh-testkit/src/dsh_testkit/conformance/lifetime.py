"""What is left open after a cancellation, a run of requests, or an unload."""

import asyncio
import math
from dataclasses import replace

import pytest
from dsh_llm import Finish, StreamChunk

from ..loopback import Response
from . import wire
from .rig import Rig
from .rules import Rule, require
from .subject import WORDS, Subject

_ROUNDS = 4


class LifetimeTests(Subject):
    @pytest.mark.parametrize("silent", ["before the headers", "in mid-answer"])
    @pytest.mark.parametrize("how", ["signal", "native cancellation"])
    def test_cancelling_closes_the_connection_while_the_provider_is_silent(self, how: str, silent: str) -> None:
        head = wire.then_silence(wire.cut(self._needs_http(), WORDS[1], whole_lines=True))

        async def check(rig: Rig) -> None:
            rig.serve(head if silent == "in mid-answer" else replace(head, delay=math.inf))
            signal, chunks = asyncio.Event(), rig.spy.trace.chunks
            seen: list[StreamChunk] = []
            task = rig.start(rig.options(signal=signal), seen)
            await rig.under_way(task)
            if silent == "in mid-answer":
                await rig.soon(lambda: seen, 0.5)  # An adapter that does not stream has nothing to give yet.
            require(not task.done(), Rule.CONTENT, f"it did not wait for a silent provider: {seen[-1:]}", chunks)
            (signal.set if how == "signal" else task.cancel)()
            require(await rig.soon(task.done), Rule.CANCELLATION, f"it went on waiting after a {how}.", chunks)
            if how == "signal":
                aborted = not task.cancelled() and isinstance(end := seen[-1], Finish) and end.reason.kind == "aborted"
                require(aborted, Rule.CANCELLATION, "a signal must end the stream as aborted.", chunks)
            else:
                require(task.cancelled(), Rule.CANCELLATION, "it swallowed CancelledError.", chunks)
            await _closed(rig, f"a {how}")

        self._run(check)

    @pytest.mark.parametrize("closer", ["its reader", "another task"])
    def test_an_abandoned_stream_is_closed(self, closer: str) -> None:
        text = self._text()

        async def check(rig: Rig) -> None:
            rig.serve(text and wire.then_silence(wire.cut(text, WORDS[1], whole_lines=True)))
            stream = rig.llm.stream(rig.options())

            async def read_one() -> None:
                await anext(stream)
                if closer == "its reader":
                    await stream.aclose()

            rig.tasks.append(task := asyncio.create_task(read_one()))
            await rig.under_way(task)
            if not await rig.soon(lambda: rig.spy.trace.chunks or task.done()):
                pytest.skip("The adapter gives no chunk before the answer is whole.")
            if await rig.soon(task.done):
                # A signal that comes between two reads closes the stream from another task too.
                rig.tasks.append(task := asyncio.create_task(stream.aclose()))
            require(await rig.soon(task.done), Rule.CANCELLATION, "closing its stream hangs.", rig.spy.trace.chunks)
            await _closed(rig, f"{closer} closed the stream")

        self._run(check)

    def test_no_connection_is_leaked(self) -> None:
        text = self._needs_http()

        async def check(rig: Rig) -> None:
            for response in [text, Response.of_json({"error": {"message": "No."}}, 500)] * _ROUNDS:
                await rig.attempt(response, read_on=False)
            provider = rig.provider
            # One for answers, and perhaps one for side requests.
            pooled = await rig.soon(lambda: provider.open_connections <= 2)
            problem = f"{provider.open_connections} connections are open after {2 * _ROUNDS} requests, one at a time."
            require(pooled, Rule.CONNECTIONS, problem)

        self._run(check)

    @pytest.mark.parametrize("used", [True, False], ids=["after a request", "unused"])
    def test_unloading_leaves_nothing_behind(self, used: bool) -> None:
        async def check(rig: Rig) -> None:
            before = asyncio.all_tasks()
            if used:
                await rig.answer(self._text())
            rig.tasks.append(task := asyncio.ensure_future(rig.fiber.dispose()))
            require(await rig.soon(task.done), Rule.UNLOAD, "unloading hangs.")
            require(rig.spy.close_raised is None, Rule.UNLOAD, f"`aclose` raised {rig.spy.close_raised!r}.")
            require(not rig.llm.list_providers(), Rule.UNLOAD, "a route outlived its plugin.")
            closed = await rig.soon(lambda: not rig.provider.open_connections)
            require(closed, Rule.UNLOAD, "a connection is still open: close the client in `aclose`.")
            await rig.soon(lambda: asyncio.all_tasks() <= before)
            left = asyncio.all_tasks() - before
            require(not left, Rule.UNLOAD, f"tasks are still running: {left}")

        self._run(check)


async def _closed(rig: Rig, after: str) -> None:
    trace = rig.spy.trace
    problem = f"closing its stream raised {trace.close_raised!r}. Hold no cancel scope across a `yield`."
    require(trace.close_raised is None, Rule.CANCELLATION, problem, trace.chunks)
    closed = await rig.soon(lambda: not rig.provider.answering)
    require(closed, Rule.CANCELLATION, f"the connection is still open after {after}.", trace.chunks)
