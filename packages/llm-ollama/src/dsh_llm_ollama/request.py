"""Write an /api/chat request, or refuse what Ollama would silently ignore."""

from dsh_llm import GenerateOptions, LlmError, ToolSchema
from dsh_wire import join_body, schema_in_words
from pydantic_core import to_json

from .config import Config
from .history import Json, encode_history, image_fault
from .models import Model
from .schema import flat_parameters


def encode(options: GenerateOptions, config: Config, model: Model) -> bytes:
    tools = () if options.tool_choice == "none" else options.tools
    _check(options, model, tools=bool(tools))
    schema = None if options.output_schema is None else dict(options.output_schema)
    least = next(iter(model.think), None) if options.purpose == "session-title" else None
    settings = {
        "num_ctx": model.info.context_window,
        "num_predict": options.max_tokens,
        "temperature": options.temperature,
        "stop": [*model.stops, *options.stop] if options.stop else None,
    }
    body = {
        "model": options.model,
        "stream": True,
        # Without these, Ollama cuts what does not fit and answers as if it had read it all.
        "truncate": False,
        "shift": False,
        "keep_alive": config.keep_alive,
        "think": model.think.get(options.reasoning_effort or least or ""),
        "format": schema,
        "options": config.options | {name: value for name, value in settings.items() if value is not None},
        "tools": [_tool(tool) for tool in tools] or None,
    }
    # `format` only restricts sampling; the model never sees it.
    system = (options if schema is None else schema_in_words(options)).system
    first = [to_json({"role": "system", "content": system})] if system else []
    return join_body(body, "messages", first + encode_history(options.messages))


def _check(options: GenerateOptions, model: Model, *, tools: bool) -> None:
    if options.tool_choice not in ("auto", "none"):
        raise LlmError.unsupported("tool_choice", "Ollama cannot make a model call a tool.")
    if tools and not model.tools:
        advice = "Choose one for which `ollama show` lists tools."
        raise LlmError.unsupported("tools", f"the model {options.model} cannot call tools. {advice}")
    if tools and options.output_schema is not None:
        reason = 'Ollama would keep the model from calling its tools. Leave them out, or set `tool_choice` to "none".'
        raise LlmError.unsupported("output_schema", reason)
    for block in options.messages[-1].content:
        if block.type == "image" and (fault := image_fault(block)):
            raise LlmError.unsupported("messages", f"Ollama cannot read an image: {fault}.")


def _tool(tool: ToolSchema) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": flat_parameters(tool)}
    return {"type": "function", "function": function}
