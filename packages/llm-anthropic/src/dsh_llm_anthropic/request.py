"""Write a Messages request, or refuse an option that the model would answer with a 400."""

from collections.abc import Callable

from dsh_llm import ForceTool, GenerateOptions, LlmError, Message, ToolSchema
from dsh_wire import join_body, schema_in_words
from pydantic_core import to_json

from . import blocks
from .config import RouteSettings
from .history import History
from .models import BUDGETS, Traits, traits_of
from .replay import Json
from .schema import strict_schema

BINDING_BETA = "thinking-binding-controls-2026-08-01"
FALLBACK_MAX_TOKENS = 8_192
"""Room for the answer of a model whose limit is unknown. The API requires a cap."""


class Request:
    def __init__(self, options: GenerateOptions, route: RouteSettings, traits: Traits) -> None:
        self._options = options
        self._route = route
        self._traits = traits
        least = traits.efforts[0] if options.purpose == "session-title" else None
        self._effort = options.reasoning_effort or least or route.reasoning_effort
        effort = self._effort or traits.default_effort
        self._thinks = effort != "off" and (effort is not None or traits.thinking == "adaptive")
        self._budget = BUDGETS.get(effort or "", 0) if traits.thinking == "budget" else 0
        self._max_tokens = (
            options.max_tokens or route.max_tokens or traits.max_output_tokens or FALLBACK_MAX_TOKENS + self._budget
        )
        self._drops_stale = traits.binds_thinking and route.drop_stale_thinking

    @property
    def headers(self) -> dict[str, str]:
        return {"anthropic-beta": BINDING_BETA} if self._drops_stale and self._thinks else {}

    def encode(self) -> bytes:
        options, route = self._options, self._route
        history = self._history()
        self._check(prefilled=history.prefilled)
        system, output = self._output()
        tools = [_tool(tool) for tool in options.tools]
        mark = {"5m": {"type": "ephemeral"}, "1h": {"type": "ephemeral", "ttl": "1h"}, "off": None}[route.cache]
        if mark and (shared := system or tools):  # Other conversations start with these too.
            shared[-1]["cache_control"] = mark
        automatic = route.cache_marks == "automatic"
        body = {
            "model": options.model,
            "stream": True,
            "max_tokens": self._max_tokens,
            "temperature": options.temperature,
            "stop_sequences": options.stop or None,
            "thinking": self._thinking(),
            "output_config": output or None,
            "cache_control": mark if automatic else None,
            "tool_choice": _tool_choice(options),
            "tools": tools or None,
            "system": system or None,
        }
        return join_body(body, "messages", history.encode(to_json(mark) if mark and not automatic else None))

    def _thinking(self) -> Json | None:
        if not self._thinks:
            return {"type": self._traits.off} if self._effort == "off" else None
        if self._budget:
            return {"type": "enabled", "budget_tokens": self._budget}
        thinking: Json = {"type": "adaptive", "display": "summarized"}  # Else newer models send no text.
        if self._drops_stale:
            thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
        return thinking

    def _output(self) -> tuple[list[Json], Json]:
        """`system` and `output_config`. A schema goes in the one or the other."""
        options, schema = self._options, self._options.output_schema
        output: Json = {"effort": self._effort} if self._effort and self._thinks and not self._budget else {}
        if schema is not None:
            if self._traits.output_format and (strict := strict_schema(schema)):
                output["format"] = {"type": "json_schema", "schema": strict}
            else:
                options = schema_in_words(options)
        system = options.system or ""
        return [{"type": "text", "text": system}] if system.strip() else [], output

    def _history(self) -> History:
        history = History()
        encoders: dict[str | None, Callable[[Message], list[blocks.Piece]]] = {}
        for message in self._options.messages:
            if message.role == "user":
                history.user(message.derived(blocks.user))
                continue
            if message.model not in encoders:
                encoders[message.model] = self._encoder(message.model or "")
            history.assistant(message.derived(encoders[message.model]))
        return history

    def _encoder(self, author: str) -> Callable[[Message], list[blocks.Piece]]:
        """What this model may be sent of another's thinking. One gateway can serve the models of many makers."""
        if not self._traits.claude:
            return blocks.with_all_thinking if author == self._options.model else blocks.without_thinking
        # With thinking off, the API cannot be asked to drop what is stale.
        readable = traits_of(author).claude and (self._thinks or not self._drops_stale)
        return blocks.with_signed_thinking if readable else blocks.without_thinking

    def _check(self, *, prefilled: bool) -> None:
        options, traits = self._options, self._traits
        model, off = options.model, 'Set `reasoning_effort` to "off".'
        if self._effort not in (None, *traits.efforts):
            offered = ", ".join(traits.efforts)
            raise LlmError.unsupported("reasoning_effort", f"{model} takes {offered}, not {self._effort!r} (config).")
        if self._max_tokens <= self._budget:
            reason = f"it must be over the {self._budget:,} thinking tokens of the effort {self._effort!r}."
            raise LlmError.unsupported("max_tokens", reason)
        for block in options.messages[-1].content:
            if block.type == "image" and (fault := blocks.image_fault(block)):
                raise LlmError.unsupported("messages", f"an image cannot be sent: {fault}.")
        if not traits.claude:
            return
        forced, temperature = options.tool_choice not in ("auto", "none"), options.temperature
        rules = (
            (temperature is not None and not traits.temperature, "temperature", "takes none."),
            (temperature is not None and self._thinks, "temperature", f"takes none while thinking. {off}"),
            ((temperature or 0) > 1, "temperature", "takes 0 to 1."),
            (forced and not traits.forced_tools, "tool_choice", "cannot be made to call a tool."),
            (forced and self._budget, "tool_choice", f"cannot be made to call a tool while thinking. {off}"),
            (not all(map(str.strip, options.stop)), "stop", "takes no sequence that is only white space."),
            (prefilled and (self._thinks or not traits.prefill), "messages", "needs a user message at the end."),
        )
        for broken, field, reason in rules:
            if broken:
                raise LlmError.unsupported(field, f"{model} {reason}")


def _tool(tool: ToolSchema) -> Json:
    schema = {"type": "object", **tool.parameters}
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


def _tool_choice(options: GenerateOptions) -> Json | None:
    choice = options.tool_choice
    if isinstance(choice, ForceTool):
        return {"type": "tool", "name": choice.name}
    return {"type": "any" if choice == "required" else "none"} if options.tools and choice != "auto" else None
