"""The `headless` bundle: show one turn on stdout and stderr."""

import asyncio

from cordis import Context, PluginConfig, Service
from cordis.loader import Bundle
from dsh_agent import Agent, TurnStoppedError, TurnStream

from ..errors import CommandError
from .asking import ask_on_terminal
from .console import Console
from .prompt import Given
from .slash import run_typed
from .views import JsonView, TextView

bundle = Bundle([{"insert": [{"id": "headless", "name": "headless"}]}], extends=["base"])


class Headless(Service):
    key = "headless"

    class Config(PluginConfig):
        show_reasoning: bool = False
        """Stream the model's reasoning to stderr."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._config = config

    async def run(self, agent: Agent, given: Given, *, as_json: bool) -> None:
        console = Console()
        view = JsonView(console) if as_json else TextView(console, show_reasoning=self._config.show_reasoning)
        ask_on_terminal(agent.ctx, console)
        try:
            outcome = await run_typed(agent, given.typed)
            if outcome.prompt is None:
                if given.after(""):
                    console.note("dsh: This command sends nothing to the model, so the other input was not used.")
                view.answer(outcome.text, outcome.session or agent.session.id)
                return
            if outcome.text:
                console.note(outcome.text)
            if outcome.session is not None:
                raise CommandError("This command goes on in another session, which only a chat can do.", 2)
            await _show_turn(agent.stream(*given.after(outcome.prompt)), view)
        finally:
            console.finish()


async def _show_turn(stream: TurnStream, view: JsonView | TextView) -> None:
    try:
        async with stream:
            async for event in stream:
                view.show(event)
    except (TurnStoppedError, asyncio.CancelledError):
        view.end(stream.result)
        raise
    except Exception:
        # A turn that failed before anything happened is not worth going back to.
        if stream.result.steps > 1 or isinstance(view, JsonView):
            view.end(stream.result)
        raise
    view.end(stream.result)
