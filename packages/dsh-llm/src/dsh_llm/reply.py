"""A whole answer, and reading a pydantic model out of it."""

import re
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from .chunks import FinishKind, Usage
from .errors import LlmError
from .messages import Message, ToolCallBlock

Output_co = TypeVar("Output_co", covariant=True)
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Reply(Generic[Output_co]):
    """What `llm.generate` returns. Append `message` to the history to go on."""

    message: Message
    finish: FinishKind
    """"stop", "tool-calls", or "max-tokens" if the output cap cut it short."""
    usage: Usage
    """Summed over all attempts."""
    output: Output_co
    """The validated answer, if `output=` was given."""

    @property
    def text(self) -> str:
        """The answer's text."""
        return self.message.text

    @property
    def tool_calls(self) -> list[ToolCallBlock]:
        """The calls that the model asks for. Nothing has run them."""
        return self.message.tool_calls


def parse_output(model: type[Model], text: str, finish: FinishKind) -> Model:
    """An answer as the model that was asked for, or `INVALID_OUTPUT`."""
    text = text.strip()
    if fenced := re.fullmatch(r"```(?:json)?(.*)```", text, re.DOTALL):
        text = fenced[1]
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        causes = {"max-tokens": "it was cut short by the output cap", "tool-calls": "the model called a tool instead"}
        reason = causes.get(finish) or describe_invalid(error)
        raise LlmError(f"The answer is not a valid {model.__name__}: {reason}.", "INVALID_OUTPUT") from error


def describe_invalid(error: ValidationError) -> str:
    """A validation error in one line, which a person or a model can act on."""
    details = error.errors()[:20]
    return "; ".join(f"{'.'.join(map(str, d['loc']))}: {d['msg']}" if d["loc"] else d["msg"] for d in details)
