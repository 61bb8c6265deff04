"""The `llm` bundle, and using it by itself."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from cordis import Context
from cordis.loader import Bundle, Patch, boot

from .credentials import Credentials
from .packages import BY_ROW_OR_SERVICE
from .service import Llm

bundle = Bundle(
    [
        {
            "insert": [
                {"id": "llm", "name": "llm"},
                {"id": "credentials", "name": "credentials"},
                {"id": "adapters", "discover": "dsh.adapters"},
            ]
        }
    ],
    packages=BY_ROW_OR_SERVICE,
)


class LlmContext(Context):
    """The type of `ctx` for a plugin that injects "llm", and "credentials" if it needs a key."""

    llm: Llm
    credentials: Credentials


@asynccontextmanager
async def open_llm(patches: Sequence[Patch] = ()) -> AsyncIterator[Llm]:
    """Every installed adapter, with no agent. A patch is a path or a dict; no home patch is read."""
    async with boot("llm", patches=patches) as ctx:
        yield ctx[Llm]
