"""`SyncHarness`: the same agents for code that is not async. The plugins run on a thread of their own."""

import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar, Unpack, overload

from anyio.from_thread import BlockingPortal, start_blocking_portal
from cordis.loader import Patch
from dsh_agent import Agent, AgentEvent, AgentOptions, Prompt, RunResult
from pydantic import BaseModel

from .harness import Harness

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


def _wait(portal: BlockingPortal, work: Callable[[], Awaitable[T]]) -> T:
    async def watched() -> T:
        try:
            return await work()
        finally:
            ended.set()

    ended = threading.Event()
    future = portal.start_task_soon(watched)
    try:
        return future.result()
    finally:
        if future.cancel():  # On Ctrl-C. The caller goes on once what was said is in the log.
            ended.wait()


class SyncAgent:
    """An agent of a `SyncHarness`. Its calls block."""

    def __init__(self, portal: BlockingPortal, agent: Agent) -> None:
        self.session_id = agent.session.id
        self._portal = portal
        self._agent = agent

    @overload
    def run(self, *prompt: Prompt, output: None = None) -> RunResult[None]: ...
    @overload
    def run(self, *prompt: Prompt, output: type[Model]) -> RunResult[Model]: ...
    def run(self, *prompt: Prompt, output: Any = None) -> RunResult[Any]:
        """One turn, as `Agent.run`."""
        return _wait(self._portal, lambda: self._agent.run(*prompt, output=output))

    def stream(self, *prompt: Prompt) -> Iterator[AgentEvent]:
        """One turn, as `Agent.stream`. Leaving the loop early cancels it."""
        stream = self._portal.call(self._agent.stream, *prompt)
        try:
            while events := _wait(self._portal, stream.ready):
                yield from events
        finally:
            with suppress(RuntimeError):  # The harness has ended, and the turn with it.
                self._portal.call(stream.aclose)

    def steer(self, *prompt: Prompt) -> None:
        """As `Agent.steer`, from any thread."""
        self._portal.call(lambda: [self._agent.steer(*prompt)])  # In a list, or the portal would await the turn.

    def cancel(self) -> None:
        """As `Agent.cancel`, from any thread."""
        self._portal.call(self._agent.cancel)

    def close(self) -> None:
        """As `Agent.aclose`."""
        self._portal.call(self._agent.aclose)


class SyncHarness:
    """`Harness` for a plain `with` block. It also works where an event loop is running, as in a notebook."""

    def __init__(self, patches: Sequence[Patch] = (), *, profile: str = "base", watch: bool = False) -> None:
        self._harness = Harness(patches, profile=profile, watch=watch)
        self._exit = ExitStack()
        self._portal: BlockingPortal | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._harness))
            self._portal, self._exit = portal, stack.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._portal = None
        self._exit.close()

    def call(self, work: Callable[[Harness], Awaitable[T]]) -> T:
        """Wait for any async use of the harness, such as `lambda harness: harness.llm.generate("echo", "Hi")`."""
        return _wait(self._open(), lambda: work(self._harness))

    def agent(self, model: str | None = None, **options: Unpack[AgentOptions]) -> SyncAgent:
        """As `Harness.agent`."""
        return SyncAgent(self._open(), self.call(lambda harness: harness.agent(model, **options)))

    def _open(self) -> BlockingPortal:
        if self._portal is None:
            raise RuntimeError("This SyncHarness is not open. Use `with SyncHarness() as harness:`.")
        return self._portal
