"""Failures of an agent that are not the model's."""


class AgentError(Exception):
    """Programs read `code`; people read the message."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])

    @staticmethod
    def busy(session_id: str, holder: str) -> "AgentError":
        """The `SESSION_BUSY` that a store raises while `holder` writes a session."""
        advice = "Wait for its turn to end, or stop it."
        return AgentError(f"Session {session_id} is running in {holder}. {advice}", "SESSION_BUSY")


class ToolError(AgentError):
    """Raise it in a tool to give the model exactly this message as the error."""

    def __init__(self, message: str, code: str = "TOOL_ERROR") -> None:
        super().__init__(message, code)
