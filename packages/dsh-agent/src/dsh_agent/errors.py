"""Failures of an agent that are not the model's."""


class AgentError(Exception):
    """Programs read `code`; people read the message."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


class ToolError(AgentError):
    """Raise it in a tool to give the model exactly this message as the error."""

    def __init__(self, message: str, code: str = "TOOL_ERROR") -> None:
        super().__init__(message, code)
