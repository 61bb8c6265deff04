"""Fit a request to one model's switches, or refuse it before anything is sent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dsh_llm import ForceTool, GenerateOptions, LlmError
from dsh_wire import Decoder, schema_in_words
from dsh_wire.chat import ChatDecoder, ChatDialect

from .compat import Compat, Fields, merge
from .history import History
from .responses import ResponsesDecoder, ResponsesDialect

_STRICT_WORDS = frozenset(
    {"type", "title", "description", "enum", "const", "$ref", "required", "additionalProperties"}
    | {"properties", "$defs", "items", "anyOf"}
)


class Codec:
    """Keep an instance for each model: encoded history is cached by its parts."""

    def __init__(self, provider: str, model: str, compat: Compat) -> None:
        self._history = History(
            provider, model, compat.short_call_ids, compat.plain_tool_names, compat.object_arguments
        )
        self._dialect: ChatDialect | ResponsesDialect
        if compat.api == "responses":
            self.path = "/responses"
            self._dialect = ResponsesDialect(model, compat.encrypted_reasoning)
            return
        self.path = "/chat/completions"
        self._dialect = ChatDialect(
            max_tokens_field=compat.max_tokens_field,
            stream_usage=compat.stream_usage,
            reasoning_field=None if compat.reasoning_field in ("echo", "none") else compat.reasoning_field,
            blank_reasoning=compat.blank_reasoning,
            replay_model=model,
            echo_reasoning=compat.reasoning_field == "echo",
            null_content=compat.null_content,
            signed_calls=compat.signed_calls,
            user_follows=compat.user_follows,
        )

    def request(self, options: GenerateOptions, compat: Compat) -> tuple[bytes, Decoder]:
        """The body to send, and the decoder for its answer."""
        name = f"{options.provider}/{options.model}"
        effort = _effort(name, options, compat)
        _check_stops(name, options, compat)
        options = replace(
            _tool_choice(name, options, compat),
            messages=self._history.fit(options.messages),
            temperature=_temperature(name, options, compat, effort),
            max_tokens=options.max_tokens or compat.max_tokens,
        )
        extra = compat.extra_body
        if effort is not None:
            extra = merge(extra, _effort_fields(effort, compat))
        if options.output_schema is not None:
            extra = merge(extra, _format_fields(name, options.output_schema, compat))
            options = schema_in_words(options) if compat.output_schema != "json-schema" else options
        body = self._dialect.encode(options, extra)
        if compat.api == "chat":
            return body, ChatDecoder(keep_state=True)
        return body, ResponsesDecoder(None if compat.reports_cut else options.max_tokens)


def _effort(name: str, options: GenerateOptions, compat: Compat) -> str | None:
    effort = options.reasoning_effort
    if effort is None and options.purpose == "session-title" and "off" in compat.efforts:
        effort = "off"
    effort = effort or compat.reasoning_effort
    if effort is not None and effort not in compat.efforts:
        offered = ", ".join(compat.efforts) or "none"
        raise LlmError.unsupported("reasoning_effort", f"config asks for {effort!r}; {name} has these: {offered}.")
    if compat.api == "chat" and compat.tools_need_effort_off and options.tools:
        if effort not in (None, "off") or "off" not in compat.efforts:
            reason = f"on Chat Completions, {name} cannot both reason and use tools. Set `api: responses`."
            raise LlmError.unsupported("reasoning_effort" if effort else "tools", reason)
        return "off"
    return effort


def _effort_fields(effort: str, compat: Compat) -> Fields:
    if (fields := compat.efforts[effort]) is not None:
        return fields
    level = "none" if effort == "off" else effort
    return {"reasoning_effort": level} if compat.api == "chat" else {"reasoning": {"effort": level}}


def _temperature(name: str, options: GenerateOptions, compat: Compat, effort: str | None) -> float | None:
    if compat.temperature == "any" or (compat.temperature == "effort-off" and effort == "off"):
        return options.temperature
    if options.temperature not in (None, 1):
        can_stop = compat.temperature == "effort-off" and "off" in compat.efforts
        fix = ' Set `reasoning_effort` to "off" to use another.' if can_stop else ""
        raise LlmError.unsupported("temperature", f"{name} takes only 1.{fix}")
    return None  # That is their default, and some refuse the field itself.


def _check_stops(name: str, options: GenerateOptions, compat: Compat) -> None:
    if options.stop and compat.api == "responses":
        raise LlmError.unsupported("stop", f"{name} uses the Responses API, which has no stop sequences.")
    if compat.max_stops is not None and len(options.stop) > compat.max_stops:
        limit = f"at most {compat.max_stops}" if compat.max_stops else "no"
        raise LlmError.unsupported("stop", f"{name} takes {limit} stop sequences.")


def _tool_choice(name: str, options: GenerateOptions, compat: Compat) -> GenerateOptions:
    """A choice that the endpoint would ignore is put in other words with the same meaning, if there are any."""
    choice = options.tool_choice
    if choice == "auto" or ("named" if isinstance(choice, ForceTool) else choice) in compat.tool_choices:
        return options
    if choice == "none":
        return replace(options, tools=(), tool_choice="auto")
    if isinstance(choice, ForceTool) and "required" in compat.tool_choices:
        only = [tool for tool in options.tools if tool.name == choice.name]
        return replace(options, tools=only, tool_choice="required")
    raise LlmError.unsupported("tool_choice", f"{name} cannot be made to call a tool.")


def _format_fields(name: str, schema: Mapping[str, Any], compat: Compat) -> Fields:
    if compat.output_schema == "none":
        raise LlmError.unsupported("output_schema", f"{name} cannot be held to JSON.")
    wanted: Fields = {"type": "json_object"}
    chat_form = compat.api == "chat" or compat.output_schema == "grammar"  # llama.cpp ignores `text.format`.
    if compat.output_schema != "json-object":
        spec = {"name": "answer", "schema": dict(schema), "strict": schema.get("type") == "object" and _strict(schema)}
        wanted = {"type": "json_schema", **({"json_schema": spec} if chat_form else spec)}
    return {"response_format": wanted} if chat_form else {"text": {"format": wanted}}


def _strict(schema: object) -> bool:
    """Whether OpenAI's strict mode takes a schema as it is. Asking for it otherwise gives a 400."""
    if not isinstance(schema, Mapping) or not schema.keys() <= _STRICT_WORDS:
        return False
    if not schema.keys() & {"type", "anyOf", "$ref"} or ("$ref" in schema and len(schema) > 1):
        return False
    kinds, properties = schema.get("type", ()), schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(properties)
    if "object" in kinds and not closed:
        return False
    inner = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    return all(map(_strict, [*inner, schema.get("items")] if "array" in kinds else inner))
