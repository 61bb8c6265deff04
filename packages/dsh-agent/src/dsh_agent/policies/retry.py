"""Retry a failed request within its step, by the policy configured on the `llm` row."""

import anyio
from dsh_llm import Failure, LlmContext

from ..agent import Agent
from ..hooks import REQUEST_ERROR

name = "llm-retry"
inject = ["llm"]


def apply(ctx: LlmContext) -> None:
    async def retry(agent: Agent, failure: Failure, retries: int) -> bool:
        delay = ctx.llm.retry.delay(failure, retries)
        if delay is None:
            return False
        session = agent.session
        session.append(
            "llm/retry", **session.position, retry=retries + 1, delay_ms=round(delay * 1000), failure=failure
        )
        await anyio.sleep(delay)
        return True

    ctx.on(REQUEST_ERROR, retry, prepend=True)  # Before any fallback.
