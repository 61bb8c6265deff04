"""Make a tool from a typed function: its name, docstring and signature are the schema."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints
from weakref import WeakKeyDictionary

import anyio
from dsh_llm import ToolSchema, describe_invalid
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from ..errors import AgentError, ToolError
from .tool import Tool, ToolCall


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and would be paid for in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class _Signature:
    model: type[BaseModel]
    schema: dict[str, Any]
    parameters: list[inspect.Parameter]
    given_call: set[str]


# Building a model takes a millisecond, and many agents share their functions.
_signatures: WeakKeyDictionary[Callable[..., object], _Signature] = WeakKeyDictionary()


def function_tool(
    function: Callable[..., object], *, name: str | None = None, description: str | None = None, parallel: bool = False
) -> Tool:
    """A blocking function runs in a worker thread. Describe a parameter with `Annotated[T, Field(description=...)]`."""
    if not callable(function):
        raise AgentError(f"A tool is a function or a Tool, not {type(function).__name__}.", "INVALID_TOOL")
    inner = function.func if isinstance(function, functools.partial) else function
    name = name or getattr(inner, "__name__", type(inner).__name__)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise _invalid(
            name, "providers take up to 64 ASCII letters, digits, _ and - as a name; use function_tool(name=...)"
        )
    if not inspect.isfunction(function):
        signature = _read(function, inner, name)
    elif (signature := _signatures.get(function)) is None:  # type: ignore[assignment]
        signature = _signatures[function] = _read(function, inner, name)

    async def run(call: ToolCall) -> object:
        bound = _bind(function, signature, call)
        if inspect.iscoroutinefunction(inner):
            result = bound()
        else:
            # A limiter of its own: in the shared pool, forty slow tools would stall every other agent.
            result = await anyio.to_thread.run_sync(bound, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
        return await result if inspect.isawaitable(result) else result

    return Tool(ToolSchema(name, description or inspect.getdoc(inner) or "", signature.schema), run, parallel=parallel)


def _read(function: Callable[..., object], inner: Callable[..., object], name: str) -> _Signature:
    # What a partial has fixed is the program's choice, and must stay out of the model's reach.
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in fixed]
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        raise _invalid(name, "*args and **kwargs have no schema; name each parameter")
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise _invalid(name, "it is a generator; return the result instead")
    try:
        hints = get_type_hints(inner if inspect.isroutine(inner) else type(inner).__call__, include_extras=True)
        given_call = {p.name for p in parameters if hints.get(p.name) is ToolCall}
        # Aliases let a parameter have any name, even `json` or `model_config`.
        fields: dict[str, Any] = {
            f"arg_{p.name}": (Annotated[hints.get(p.name, Any), Field(alias=p.name)], _default(p))
            for p in parameters
            if p.name not in given_call
        }
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = model.model_json_schema(schema_generator=_Untitled)
    except (NameError, PydanticUserError) as error:
        raise _invalid(name, f"a parameter's type has no JSON Schema ({str(error).partition('. ')[0]})") from error
    del schema["title"]
    return _Signature(model, schema, parameters, given_call)


def _default(parameter: inspect.Parameter) -> object:
    return ... if parameter.default is parameter.empty else parameter.default


def _bind(function: Callable[..., object], signature: _Signature, call: ToolCall) -> Callable[[], object]:
    try:
        values = signature.model.model_validate_json(call.arguments.strip() or "{}")
    except ValidationError as error:
        raise ToolError(f"The arguments are not valid: {describe_invalid(error)}", "INVALID_ARGS") from None
    args, kwargs = [], {}
    for parameter in signature.parameters:
        value = call if parameter.name in signature.given_call else getattr(values, f"arg_{parameter.name}")
        if parameter.kind is parameter.POSITIONAL_ONLY:
            args.append(value)
        else:
            kwargs[parameter.name] = value
    return functools.partial(function, *args, **kwargs)


def _invalid(name: str, reason: str) -> AgentError:
    return AgentError(f"{name!r} cannot be a tool: {reason}.", "INVALID_TOOL")
