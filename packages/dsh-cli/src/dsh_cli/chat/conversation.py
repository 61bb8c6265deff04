"""What the chat does with what is typed. It holds one agent at a time."""

import asyncio
import os
import signal
from contextlib import suppress
from dataclasses import replace

import anyio
from dsh_agent import (
    Agent,
    AgentError,
    Commands,
    Outcome,
    Sessions,
)
from dsh_base import NEW_SESSION, Harness, offered_models, sandbox_of, set_sandbox
from dsh_llm import Credentials, LlmError
from rich.text import Text

from ..attachments import attach
from ..errors import CommandError, as_command_error
from ..options import Choice
from . import key_bindings, welcome
from .completer import ChatCompleter, Choices
from .following import follow
from .mentions import mentioned
from .paint import labelled, text
from .plugin import Chat
from .screen import Screen
from .status import Status

_OWN_COMMANDS = {"exit": "Leave", "key": "Store a provider's API key"}


class Conversation:
    def __init__(self, harness: Harness, choice: Choice) -> None:
        self._harness = harness
        self._choice = choice
        self._agent: Agent | None = None
        self._typed: asyncio.Queue[tuple[str, list[str]]] = asyncio.Queue()
        self._handling: anyio.CancelScope | None = None
        self._status = Status()
        self._completer = ChatCompleter(self._choices)
        self._screen = Screen(self._config, self._completer, self._status, self._submit, self._stop)
        self._view = self._screen.view

    async def run(self) -> int:
        """Until the user leaves. Returns the exit status."""
        self._view.print([Text.assemble(("dsh", "bold blue"), text(f"  {os.getcwd()}", "dim"))], gap=False)
        if not await self._start():
            self._print(welcome.ways_to_start(self._harness.llm))
        if hasattr(signal, "SIGHUP"):
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._screen.leave)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._serve)
                tasks.start_soon(self._count)
                await self._screen.run()
                tasks.cancel_scope.cancel()
        finally:
            await self._end()
        return 130 if self._screen.interrupted else 0

    async def _end(self) -> None:
        if (agent := self._agent) is not None:
            agent.cancel()
            with anyio.CancelScope(shield=True):
                await agent.idle()
            if agent.session.transcript.turn:
                self._view.say(f"Go on with: dsh --session {agent.session.id}")
        with suppress(OSError):  # The terminal may be gone.
            self._screen.flush()

    def _config(self) -> Chat.Config:
        chat = self._harness.ctx.get(Chat)
        return chat.config if chat else Chat.Config()

    def _print(self, message: str, style: str = "") -> None:
        self._view.print(labelled("", message, self._screen.width, style))

    async def _count(self) -> None:
        while True:
            await self._status.recount()
            self._screen.refresh()

    def _submit(self, typed: str, pasted: list[str]) -> None:
        self._completer.forget()
        self._typed.put_nowait((typed, pasted))

    def _stop(self) -> bool:
        if self._handling is not None:
            self._handling.cancel()
        elif self._agent is not None and self._agent.busy:
            self._agent.cancel()
            self._view.busy("Stopping")
        else:
            return False
        return True

    async def _serve(self) -> None:
        while True:
            typed, pasted = await self._typed.get()
            with anyio.CancelScope() as self._handling:
                try:
                    await self._handle(typed, pasted)
                except Exception as error:
                    self._view.say(as_command_error(error).message, "error")
            if self._handling.cancelled_caught:
                self._view.say("Stopped.")
            self._handling = None
            if self._agent is None or not self._agent.busy:
                self._view.busy("")
            if self._agent is not None:
                self._status.update(self._agent)
            self._screen.refresh()

    async def _handle(self, typed: str, pasted: list[str]) -> None:
        word = typed.split(maxsplit=1)[0]
        argument = typed.strip().removeprefix(word).strip()
        name = word[1:].lower() if word.startswith("/") and word[1:].replace("-", "_").isidentifier() else None
        if name is not None:
            self._view.print(labelled("> ", word if name == "key" else typed.strip(), self._screen.width, "bold blue"))
            if not self._view.is_busy:
                self._view.busy("Working")
        if name in ("exit", "quit"):
            self._screen.leave()
        elif name == "help":
            commands = [f"  /{command:14}  {about}" for command, about in await self._choices(None)]
            self._print("\n".join([*commands, "", key_bindings.HELP]))
        elif name == "key":
            llm, credentials = self._harness.llm, self._harness.ctx[Credentials]
            self._print(await welcome.add_key(self._screen, llm, credentials, argument))
            await self._start()
        elif agent := await self._start(argument if name == "model" else ""):
            await self._act(agent, await agent.ctx[Commands].run(agent, typed), typed, pasted)
        elif name == "model":
            offered = await offered_models(self._harness.llm)
            self._print("\n".join(["Choose with /model NAME:", *(f"  {model}" for model, _ in offered[:20])]))
        else:
            self._print(welcome.ways_to_start(self._harness.llm))
            if name is None:
                self._view.say("Your message was not sent. Up brings it back.")

    async def _act(self, agent: Agent, outcome: Outcome, typed: str, pasted: list[str]) -> None:
        if outcome.session is not None:
            agent = await self._switch(agent, outcome.session)
        if outcome.text:
            self._print(outcome.text)
        if outcome.prompt is not None:
            try:
                files = await anyio.to_thread.run_sync(lambda: list(map(attach, mentioned(typed, pasted))))
            except CommandError:
                self._screen.restore(typed, pasted)
                raise
            if not agent.busy:
                self._view.busy("Waiting for the model")
            agent.steer(outcome.prompt, *files)

    async def _start(self, model: str = "") -> Agent | None:
        """The agent, which is made as soon as there is a model for it."""
        if self._agent is None:
            try:
                await self._adopt(await replace(self._choice, model=model or self._choice.model).agent(self._harness))
            except AgentError as error:
                if error.code != "NO_MODEL":
                    raise
        return self._agent

    async def _switch(self, old: Agent, session_id: str) -> Agent:
        """Another session keeps its model, if that is still there. A new one, or a copy of this, goes on as before."""
        model, carries_on = old.model, True
        if session_id != NEW_SESSION:
            session = await self._harness.ctx[Sessions].open(session_id)
            forked = session.transcript.latest.get("session/forked")
            carries_on = forked is not None and forked.data["source"] == old.session.id
            if not carries_on and session.info.model.partition("/")[0] in self._harness.llm.providers:
                model = session.info.model
        new = await self._harness.agent(model, workspace=".", session=session_id or None)
        await set_sandbox(new, sandbox_of(old), keep_narrower=not carries_on)
        if carries_on:
            new.settings = old.settings.copy()
        self._view.print([Text("─" * min(self._screen.width, 40), "dim")])
        with anyio.CancelScope(shield=True):
            await old.aclose()
            await self._adopt(new)
        return new

    async def _adopt(self, agent: Agent) -> None:
        self._agent = agent
        await follow(agent, self._screen, self._status)
        route = self._harness.llm.describe(agent.model.partition("/")[0])
        if route.key_env and not route.has_key:
            self._view.say(f"{route.id} has no key yet. Add one with /key {route.id}.", "warning")

    async def _choices(self, command: str | None) -> Choices:
        agent, llm = self._agent, self._harness.llm
        try:
            commands = await agent.ctx[Commands].of(agent) if agent else {}
            if command is None:
                early = {"help": "List the commands", "model": "Choose the model"}
                return sorted((early | {name: found.help for name, found in commands.items()} | _OWN_COMMANDS).items())
            if command == "key":
                return welcome.keyed_providers(llm)
            if agent and command in commands and (choices := commands[command].choices):
                return await choices(agent)
            return await offered_models(llm) if command == "model" else ()
        except (AgentError, LlmError):
            return ()  # Running the command will say what is wrong.
