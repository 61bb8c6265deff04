"""Start the plugin tree, and make agents in it."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from types import TracebackType
from typing import Self, Unpack

from cordis import Context
from cordis.loader import Patch, boot
from dsh_agent import Agent, AgentOptions, Agents
from dsh_llm import Llm, home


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

    async def __aenter__(self) -> Self:
        if self._ctx is not None:
            raise RuntimeError("This Harness is already open.")
        tree = boot(self._profile, home=home(), patches=self._patches, watch=self._watch)
        self._ctx = await self._exit.enter_async_context(tree)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool | None:
        self._ctx = None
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
