"""A plugin whose model plays `script.json` in dsh's home: for each prompt, its replies in order."""

import json
from collections import Counter, defaultdict

import anyio
from dsh_llm import (
    BlockEnd,
    Finish,
    LlmAdapter,
    LlmError,
    ModelInfo,
    ProviderInfo,
    ReasoningDelta,
    TextDelta,
    ToolCallBlock,
    Usage,
    UsageChunk,
    home,
    new_call_id,
)

inject = ["llm"]


class Puppet(LlmAdapter):
    def __init__(self):
        self.played = Counter()

    def describe(self, provider):
        return ProviderInfo(provider, "Scripted")

    async def list_models(self, provider):
        return [ModelInfo("large", "", 128_000, efforts=("low", "high"), images=True), ModelInfo("small")]

    async def stream(self, options):
        if options.purpose:
            raise LlmError("It writes no titles.", "UNSUPPORTED")
        script = json.loads((home() / "script.json").read_text())
        prompt = next(m.text for m in reversed(options.messages) if m.role == "user" and m.text in script)
        turn = self.played[options.session_id, prompt]
        self.played[options.session_id, prompt] += 1
        reply = script[prompt][min(turn, len(script[prompt]) - 1)]
        blocks = defaultdict(lambda: len(blocks))
        for part in [reply] if isinstance(reply, str) else reply:
            match part:
                case str():
                    yield TextDelta(blocks["text"], part)
                case {"think": text}:
                    yield ReasoningDelta(blocks["think"], text)
                case {"call": name, **arguments}:
                    yield BlockEnd(blocks[object()], ToolCallBlock(new_call_id(), name, json.dumps(arguments)))
                case {"until": name}:
                    while not (home() / name).exists():
                        await anyio.sleep(0.02)
                case {"sleep": seconds}:
                    await anyio.sleep(seconds)
                case {"fail": code, "message": message}:
                    raise LlmError(message, code)
        yield UsageChunk(Usage(400, 120, cache_read_tokens=900))
        yield Finish()


def apply(ctx):
    ctx.llm.register_adapter(["puppet"], Puppet())
