"""The messages that the model sees, as the log's events have left them."""

from dsh_llm import Message


class History:
    def __init__(self) -> None:
        self.notes: dict[str, Message] = {}
        """The latest message of each note, which compaction keeps."""
        self.measured = (0, 0)
        """The provider's count of the context's tokens, and how many messages that covered."""
        self._messages: list[Message] = []
        self._snapshot: tuple[Message, ...] | None = None

    @property
    def messages(self) -> tuple[Message, ...]:
        """The same tuple until the history changes, so that comparing a request with it is free."""
        if self._snapshot is None:
            self._snapshot = tuple(self._messages)
        return self._snapshot

    def add(self, message: Message) -> None:
        if message.content:  # Providers refuse an empty message.
            self._messages.append(message)
            self._snapshot = None

    def measure(self, tokens: int) -> None:
        self.measured = tokens, len(self._messages)

    def replace(self, position: int, message: Message) -> None:
        self._messages[position] = message
        self._snapshot, self.measured = None, (0, 0)

    def summarise(self, count: int, summary: Message) -> None:
        """Put `summary` in place of the first `count` messages."""
        notes = set(map(id, self.notes.values()))
        self._messages[:count] = [*(message for message in self._messages[:count] if id(message) in notes), summary]
        self._snapshot, self.measured = None, (0, 0)
