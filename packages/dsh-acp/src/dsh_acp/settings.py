"""The editor's pickers. Each is a slash command: its choices are the command's, and choosing runs it."""

from collections.abc import Sequence
from contextlib import suppress

from acp import schema
from dsh_agent import Agent, AgentError, Commands
from dsh_base import sandbox_of
from dsh_llm import LlmError

_CATEGORIES = {"sandbox": "mode", "model": "model", "effort": "thought_level"}


class Settings:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._models: Sequence[tuple[str, str]] = ()

    @property
    def mode(self) -> str | None:
        return sandbox_of(self._agent)

    async def find_models(self) -> None:
        """This asks the providers, so a session does not wait for it."""
        self._models = await self._choices("model")

    async def modes(self) -> schema.SessionModeState | None:
        choices = await self._choices("sandbox")
        modes = [schema.SessionMode(id=mode, name=mode, description=about) for mode, about in choices]
        return (
            schema.SessionModeState(current_mode_id=self.mode, available_modes=modes) if self.mode and modes else None
        )

    async def options(self) -> list[schema.SessionConfigOptionSelect]:
        effort = self._agent.settings.get("reasoning_effort") or "default"
        pickers = {
            "sandbox": (self.mode, dict(await self._choices("sandbox"))),
            "model": (self._agent.model, {self._agent.model: ""} | dict(self._models)),
            "effort": (effort, dict(await self._choices("effort"))),
        }
        return [
            schema.SessionConfigOptionSelect(
                id=name,
                name=name.title(),
                category=_CATEGORIES[name],
                current_value=current,
                options=[
                    schema.SessionConfigSelectOption(value=value, name=value, description=about or None)
                    for value, about in choices.items()
                ],
            )
            for name, (current, choices) in pickers.items()
            if current and choices
        ]

    async def choose(self, name: str, value: str) -> None:
        if name not in _CATEGORIES or not value.strip():
            raise AgentError(f"The options are {', '.join(_CATEGORIES)}, and each needs a value.", "INVALID_OPTION")
        await self._agent.ctx[Commands].run(self._agent, f"/{name} {value}")

    async def _choices(self, name: str) -> Sequence[tuple[str, str]]:
        command = (await self._agent.ctx[Commands].of(self._agent)).get(name)
        with suppress(LlmError):  # A provider that is down fails the prompt, and says why there.
            if command and command.choices:
                return await command.choices(self._agent)
        return ()
