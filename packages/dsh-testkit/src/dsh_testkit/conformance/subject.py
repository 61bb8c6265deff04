"""What an adapter's author supplies, and how it is loaded."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack

import pytest
from cordis import plugin
from cordis.loader import boot
from dsh_llm import LlmAdapter, LlmContext, ToolCallBlock

from ..loopback import LoopbackProvider, Response
from .rig import Rig
from .spy import SpyingLlm

WORDS = ("Quartz é☃ ", "Zephyr.")


class Subject:
    model: str
    """The "provider/model" to ask."""
    plugin: object = None
    """The adapter's plugin, which gets `config(url)`. Without one, override `adapter`."""
    arguments_as_objects = False
    """Set where the provider sends a call's arguments as an object, so that there is no raw text to keep."""
    patience = 5.0
    """The seconds that count as promptly."""

    def config(self, url: str) -> Mapping[str, object]:
        """The plugin's config for a provider at `url`."""
        return {}

    def adapter(self, url: str) -> LlmAdapter:
        """A new adapter for a provider at `url`."""
        raise TypeError(f"{type(self).__name__} must set `plugin`, or override `adapter(url)`.")

    def side_requests(self, provider: LoopbackProvider) -> None:
        """Answer whatever else the adapter asks, as in `provider.always("/models", ...)`."""

    def text_response(self, first: str, second: str) -> Response | None:
        """An answer of these two pieces of text. Leave it out for an adapter with no HTTP."""
        return None

    def tool_response(self, call: ToolCallBlock) -> Response | None:
        """An answer that makes this call. It is required of an HTTP adapter that supports tools."""
        return None

    def error_response(self, text: str) -> Response | None:
        """A 200 that says `text` and then reports a failure, if the protocol has such a thing."""
        return None

    def signed_response(self, signature: str) -> Response | None:
        """An answer with an opaque `signature` that the provider wants back, if the protocol has one."""
        return None

    def _text(self) -> Response | None:
        return self.text_response(*WORDS)

    def _needs_http(self) -> Response:
        return self._text() or pytest.skip("There is no text_response: the adapter has no HTTP.")

    def _run(self, check: Callable[[Rig], Awaitable[None]]) -> None:
        # A loop of its own, so that the author's project needs no async test plugin or setting.
        __tracebackhide__ = True
        asyncio.run(self._load_and(check))

    async def _load_and(self, check: Callable[[Rig], Awaitable[None]]) -> None:
        __tracebackhide__ = True
        route = self.model.partition("/")[0]
        async with boot(patches=[{"insert": [{"id": "credentials", "name": "credentials"}]}]) as ctx:
            # The provider stops first, which frees an adapter that ignores cancellation.
            with ExitStack() as stack:
                provider = stack.enter_context(LoopbackProvider())
                self.side_requests(provider)

                @plugin(inject=["llm"])
                def register(ctx: LlmContext) -> None:
                    ctx.llm.register_adapter([route], self.adapter(provider.url))

                await ctx.plugin(SpyingLlm)
                fiber = ctx.plugin(self.plugin, self.config(provider.url)) if self.plugin else ctx.plugin(register)
                await ctx.settled()
                if (await fiber).missing:
                    raise TypeError(f"The suite provides llm and credentials, but not {', '.join(fiber.missing)}.")
                llm = ctx[SpyingLlm]
                rig = Rig(llm, fiber, provider, *await llm.route(self.model), self.patience)
                stack.callback(lambda: [task.cancel() for task in rig.tasks])
                await check(rig)
