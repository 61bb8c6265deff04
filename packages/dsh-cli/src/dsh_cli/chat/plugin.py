"""The `chat` bundle, and the chat's settings."""

from cordis import Context, PluginConfig, Service
from cordis.loader import Bundle
from pydantic import PositiveInt

bundle = Bundle([{"insert": [{"id": name, "name": name} for name in ("chat", "session-title")]}], extends=["base"])


class Chat(Service):
    """Only the settings: the conversation runs outside the plugin tree, so that it outlives every reload."""

    key = "chat"

    class Config(PluginConfig):
        show_reasoning: bool = False
        """Print the model's reasoning, in place of one line that Ctrl-O unfolds."""
        output_lines: PositiveInt = 6
        """Lines of a command or its output that are shown before the rest is folded."""
        diff_lines: PositiveInt = 40
        """The same for a diff. An approval is never folded."""
        history: bool = True
        """Keep what you type in the file `history` in dsh's home."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self.config = config
