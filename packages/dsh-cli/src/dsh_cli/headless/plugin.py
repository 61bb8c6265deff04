"""The `headless` bundle: show one turn on stdout and stderr."""

import asyncio

from cordis import Context, PluginConfig, Service
from cordis.loader import Bundle
from dsh_agent import Agent, Prompt, TurnStoppedError

from .asking import ask_on_terminal
from .console import Console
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

    async def run(self, agent: Agent, *prompt: Prompt, as_json: bool) -> None:
        console = Console()
        view = JsonView(console) if as_json else TextView(console, show_reasoning=self._config.show_reasoning)
        ask_on_terminal(agent.ctx, console)
        stream = agent.stream(*prompt)
        try:
            async with stream:
                async for event in stream:
                    view.show(event)
        except (TurnStoppedError, asyncio.CancelledError):
            view.end(stream.result)
            raise
        except Exception:
            # A turn that failed before anything happened is not worth going back to.
            if stream.result.steps > 1 or as_json:
                view.end(stream.result)
            raise
        else:
            view.end(stream.result)
        finally:
            console.finish()
