"""One shape for the things that can be mounted: modules, functions and classes."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from .config import InvalidConfigError, Issue, is_empty, validate
from .errors import CordisError
from .service import Service, key_of

if TYPE_CHECKING:
    from .context import Context


@dataclass(frozen=True, slots=True)
class Plugin:
    """What the kernel knows of a plugin before it runs."""

    name: str
    apply: Callable[..., object]
    inject: tuple[str, ...]
    config_model: type[BaseModel] | None
    takes_config: bool

    @classmethod
    def of(cls, source: object) -> Plugin:
        """Read a module or object with `apply`, a function, or a class."""
        if isinstance(source, Plugin):
            return source
        apply = source if isinstance(source, type) else getattr(source, "apply", source)
        name = getattr(source, "name", None) or getattr(source, "__name__", type(source).__name__)
        if not callable(apply):
            raise _invalid(name, "it has no apply(ctx, config) function")
        if isinstance(apply, type) and issubclass(apply, Service) and not hasattr(apply, "key"):
            raise _invalid(name, "a Service needs a `key`, the name that it has on ctx")
        parameters = list(inspect.signature(apply).parameters.values())
        if not parameters or any(p.default is p.empty and p.kind != p.VAR_KEYWORD for p in parameters[2:]):
            raise _invalid(name, "it must take (ctx) or (ctx, config)")
        inject = getattr(source, "inject", None) or getattr(apply, "inject", ())
        if isinstance(inject, str):
            raise _invalid(name, f"inject must be a list, such as [{inject!r}]")
        model: Any = getattr(source, "Config", None) or _annotated_model(apply, parameters[1:2])
        if model is not None and not _is_model(model):
            raise _invalid(name, "its Config must subclass cordis.PluginConfig")
        return cls(name, apply, tuple(map(key_of, inject)), model, len(parameters) > 1)

    @property
    def provides(self) -> str | None:
        """Its service, if that is known without running it."""
        return self.apply.key if isinstance(self.apply, type) and issubclass(self.apply, Service) else None

    def needing(self, services: Iterable[str | type[Service]]) -> Plugin:
        """This plugin with more dependencies."""
        return replace(self, inject=tuple(dict.fromkeys([*self.inject, *map(key_of, services)])))

    def validate(self, raw: object) -> object:
        """The config as `apply` would get it."""
        if self.config_model is not None:
            return validate(self.config_model, raw)
        if not self.takes_config and not is_empty(raw):
            raise InvalidConfigError([Issue((), "This plugin takes no config.")])
        return raw

    @asynccontextmanager
    async def running(self, ctx: Context, raw: object) -> AsyncIterator[None]:
        """Run `apply`. A generator stays suspended, with its cancel scopes, around the body."""
        config = self.validate(raw)
        result: Any = self.apply(ctx, config) if self.takes_config else self.apply(ctx)
        if isinstance(self.apply, type):
            if isinstance(result, Service):
                ctx.provide(result.key, result)
            result = result.setup() if hasattr(result, "setup") else None
        if inspect.isasyncgen(result):
            async with asynccontextmanager(lambda: result)():
                yield
        elif inspect.isgenerator(result):
            with contextmanager(lambda: result)():
                yield
        else:
            if inspect.iscoroutine(result):
                result = await result
            if callable(result):
                ctx.defer(result)
            elif result is not None and not hasattr(result, "dispose"):
                raise _invalid(self.name, f"apply returned {type(result).__name__}, not None or an undo function")
            yield


def plugin(
    *, name: str | None = None, inject: Iterable[str | type[Service]] = ()
) -> Callable[[Callable[..., object]], Plugin]:
    """Give a function plugin its name and dependencies. Annotate `config` to have it validated."""

    def decorate(apply: Callable[..., object]) -> Plugin:
        found = Plugin.of(apply).needing(inject)
        return replace(found, name=name or found.name)

    return decorate


def _annotated_model(apply: Callable[..., object], config: list[inspect.Parameter]) -> object:
    annotation = config[0].annotation if config else None
    if isinstance(annotation, str):
        annotation = getattr(inspect.getmodule(apply), annotation, None)
    return annotation if _is_model(annotation) else None


def _is_model(candidate: object) -> bool:
    return inspect.isclass(candidate) and issubclass(candidate, BaseModel)


def _invalid(name: str, reason: str) -> CordisError:
    return CordisError(f"{name!r} is not a plugin: {reason}.", code="INVALID_PLUGIN")
