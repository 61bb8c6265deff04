"""The ways in which one endpoint or model differs from another."""

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal

from cordis import PluginConfig
from pydantic import NonNegativeInt, PositiveInt, field_validator

Fields = dict[str, Any]
"""Fields of a request's body."""

_RESERVED = ("model", "messages", "input", "stream")


class Compat(PluginConfig):
    """One layer of switches. Only those that it sets count; the defaults suit an unknown endpoint."""

    api: Literal["chat", "responses"] = "chat"
    """Chat Completions or Responses."""
    context_window: PositiveInt | None = None
    """The model's context size, in tokens."""
    max_output_tokens: PositiveInt | None = None
    """The most that the model can write."""
    max_tokens: PositiveInt | None = None
    """The output cap of a request that names none."""
    images: bool = True
    """Whether the model can see images."""
    efforts: dict[str, Fields | None] = {}  # noqa: RUF012 - pydantic copies it
    """Each effort and the fields that ask for it. A list, or null fields, means the API's own field."""
    reasoning_effort: str | None = None
    """The effort of a request that names none."""
    temperature: Literal["any", "effort-off", "fixed"] = "any"
    """When a temperature other than 1 is taken."""
    max_stops: NonNegativeInt | None = None
    """How many stop sequences it takes."""
    tool_choices: tuple[Literal["none", "required", "named"], ...] = ("none", "required", "named")
    """The values of `tool_choice` that the endpoint obeys, beside "auto"."""
    output_schema: Literal["json-schema", "json-object", "grammar", "none"] = "json-schema"
    """With "json-object" and "grammar", the model is told the schema in words, as the server would not show it."""
    short_call_ids: bool = False
    """Whether every tool-call id must be nine letters or digits."""
    plain_tool_names: bool = False
    """Whether a tool's name in history may hold only letters, digits, `_` and `-`."""
    object_arguments: bool = True
    """Whether the arguments of a call in history must be a JSON object. Others are then wrapped in one."""
    empty_is_overflow: bool = False
    """Whether the server answers a prompt that is too long with nothing."""
    extra_body: Fields = {}  # noqa: RUF012
    """Merged into each request. Null takes a field out."""

    # Chat Completions only.
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """The field for the output cap, in Chat Completions."""
    stream_usage: bool = True
    """Whether it takes `stream_options`."""
    reasoning_field: Literal["echo", "none", "reasoning_content", "reasoning"] = "echo"
    """Where history holds reasoning. "echo" returns a model's own in the field in which it came."""
    blank_reasoning: str = ""
    """What a named reasoning field holds for a message that has none."""
    null_content: bool = True
    """Whether a message with calls and no text has null content, rather than ""."""
    signed_calls: bool = False
    """Whether calls need Gemini's thought signatures."""
    user_follows: Literal["any", "not-tool", "assistant"] = "any"
    """What a user message may follow."""
    tools_need_effort_off: bool = False
    """Whether Chat Completions takes tools only with the effort `off`."""

    # Responses only.
    encrypted_reasoning: bool = True
    """Whether to ask for reasoning in the encrypted form that can be sent back."""
    reports_cut: bool = True
    """Whether it says when the output cap cut an answer short. If not, the token count tells."""

    @field_validator("efforts", mode="before")
    @classmethod
    def _from_list(cls, efforts: object) -> object:
        if isinstance(efforts, list | tuple) and all(isinstance(effort, str) for effort in efforts):
            return dict.fromkeys(efforts)
        return efforts

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request(cls, fields: Fields) -> Fields:
        if taken := [name for name in _RESERVED if name in fields]:
            raise ValueError(f"cannot set {', '.join(taken)}")
        return fields


def matching(rules: Mapping[str, Compat], model: str) -> Iterator[Compat]:
    """The layers whose pattern, such as `gpt-5*`, fits a model's id in any case."""
    name = model.lower()
    return (layer for pattern, layer in rules.items() if pattern == model or fnmatchcase(name, pattern.lower()))


def combine(layers: Iterable[Compat]) -> Compat:
    """Later layers win. `extra_body` adds up."""
    switches: Fields = {}
    body: Fields = {}
    for layer in layers:
        switches |= {name: getattr(layer, name) for name in layer.model_fields_set & Compat.model_fields.keys()}
        body = merge(body, layer.extra_body)
    return Compat.model_validate(switches | {"extra_body": body})


def merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> Fields:
    """Both sets of fields. Objects are merged too."""
    merged = dict(base)
    for name, value in top.items():
        below = merged.get(name)
        merged[name] = merge(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged
