"""Plugin settings: the base model, and validation errors in plain words."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import AliasChoices, AliasGenerator, BaseModel, ConfigDict, ValidationError, field_validator
from pydantic.alias_generators import to_camel, to_snake
from pydantic_core import ErrorDetails

from .errors import ConfigError, masked, suggest

KeyPath = tuple[str | int, ...]


def spellings(name: str) -> list[str]:
    """The keys that set a field: `base_url`, `baseUrl` and `baseURL`."""
    camel = to_camel(name)
    return list(dict.fromkeys([name, camel, camel.replace("Url", "URL")]))


class PluginConfig(BaseModel):
    """Base class for a plugin's `Config`. Unknown keys are refused; `apiKey` reads as `api_key`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        alias_generator=AliasGenerator(validation_alias=lambda name: AliasChoices(*spellings(name))),
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, raw: object, read: Callable[[object], object]) -> object:
        # Strict mode would refuse it too, but also the text that `!env` gives for a number.
        value = read(raw)
        if isinstance(raw, bool) and type(value) in (int, float):
            raise ValueError("Input should be a number, not true or false")
        return value


@dataclass(frozen=True, slots=True)
class Issue:
    """One thing wrong with a config. It never holds the value, which may be a secret."""

    path: KeyPath
    message: str
    missing: bool = False


class InvalidConfigError(ConfigError):
    """A plugin's config did not validate."""

    def __init__(self, issues: list[Issue]) -> None:
        super().__init__(" ".join(issue.message for issue in issues))
        self.issues = issues


def validate(model: type[BaseModel], raw: object) -> BaseModel:
    try:
        return model.model_validate({} if raw is None else raw)
    except ValidationError as error:
        raise InvalidConfigError([_issue(model, detail) for detail in error.errors()]) from None


def _issue(model: type[BaseModel], detail: ErrorDetails) -> Issue:
    path = detail["loc"]
    dotted = ".".join(masked(str(step)) for step in path)
    if detail["type"] == "missing":
        return Issue(path, f"Config key {dotted!r} is required.", missing=True)
    if detail["type"] == "extra_forbidden":
        key, known = str(path[-1]), _keys_at(model, path[:-1])
        if to_snake(key) in known and key in spellings(to_snake(key)):
            return Issue(path, f"Config key {dotted!r} is also given as {to_snake(key)!r}.")
        return Issue(path, f"Unknown config key {dotted!r}.{suggest(to_snake(key), known)}")
    if detail["type"] == "model_type":
        reason = "Input should be a mapping of keys to values"
    else:
        reason = detail["msg"].removeprefix("Value error, ").rstrip(".")
    return Issue(path, f"Config key {dotted!r}: {reason}." if path else f"Config: {reason}.")


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    models = [model]
    for step in path:
        # A step that is no field is a list index or a dict key, which stays within the same models.
        fields = [field for m in models if (field := m.model_fields.get(to_snake(str(step))))]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return [name for m in models for name in m.model_fields]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation


def is_empty(raw: object) -> bool:
    return raw is None or (isinstance(raw, Mapping) and not raw)
