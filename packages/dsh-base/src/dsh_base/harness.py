"""Start the plugin tree, and make agents in it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from types import TracebackType
from typing import TYPE_CHECKING, Self, Unpack

from cordis import Context, suggest
from cordis.loader import Patch, boot
from dsh_agent import Agent, AgentOptions, Agents, ModelSettings, Tool, function_tool
from dsh_llm import Llm, home

if TYPE_CHECKING:
    from dsh_agent.tasks import Tally, TaskResult, TaskRunner

    from .batch.reading import Tasks


class Harness:
    """Use it with `async with`. Entering raises `cordis.ConfigError` for any mistake in a patch.

    The layers are the profile's bundles, its patch and the home patch in dsh's home, then `patches`.
    With `watch`, edits to those files and to local plugins take effect while it runs.
    """

    def __init__(self, patches: Sequence[Patch] = (), *, profile: str = "base", watch: bool = False) -> None:
        self._patches = patches
        self._profile = profile
        self._watch = watch
        self._exit = AsyncExitStack()
        self._ctx: Context | None = None
        self._runner: TaskRunner | None = None

    async def __aenter__(self) -> Self:
        if self._ctx is not None:
            raise RuntimeError("This Harness is already open.")
        tree = boot(self._profile, home=home(), patches=self._patches, watch=self._watch)
        self._ctx = await self._exit.enter_async_context(tree)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool | None:
        self._ctx = self._runner = None
        return await self._exit.__aexit__(kind, error, traceback)

    @property
    def ctx(self) -> Context:
        """The root context, for mounting plugins, listening, and looking services up."""
        if self._ctx is None:
            raise RuntimeError("This Harness is not open. Use `async with Harness() as harness:`.")
        return self._ctx

    @property
    def llm(self) -> Llm:
        """The models, for calls that need no agent."""
        return self.ctx[Llm]

    async def agent(self, model: str | None = None, **options: Unpack[AgentOptions]) -> Agent:
        """An agent on "provider/model". Without one, a resumed session keeps its own and a new one gets the default."""
        return await self.ctx[Agents].create(model, **options)

    async def batch(
        self,
        tasks: Tasks,
        model: str | None = None,
        *,
        output: str | os.PathLike[str] | None = None,
        concurrency: int = 8,
        retry_failed: bool = False,
        tools: Iterable[Tool | Callable[..., object]] = (),
        system: str | None = None,
        progress: Callable[[Tally, TaskResult | None], object] | None = None,
        **settings: Unpack[ModelSettings],
    ) -> Tally:
        """Run a file of tasks, or any iterable of prompts, dicts or `Task`s. A task that fails is not raised.

        With `output`, results go to that file, and the same call later does only what is left. Without, they are the
        tally's `results`. `progress` is called with `None` once all tasks are checked, and then with each result.
        """
        from dsh_agent.tasks import LocalRunner, TaskRunner

        from .batch.running import run_batch

        for name in settings.keys() - ModelSettings.__optional_keys__:
            raise TypeError(f"A batch has no option {name!r}.{suggest(name, ModelSettings.__optional_keys__)}")
        self._runner = self._runner or LocalRunner(self.ctx)  # One for all batches, as they share rate limits.
        return await run_batch(
            self.ctx,
            self.ctx.get(TaskRunner) or self._runner,
            tasks,
            model=model,
            output=output,
            concurrency=concurrency,
            retry_failed=retry_failed,
            tools=[tool if isinstance(tool, Tool) else function_tool(tool) for tool in tools],
            settings={name: value for name, value in {**settings, "system": system}.items() if value is not None},
            progress=progress,
        )
