"""A prompt that is a slash command, with no chat to go on in."""

from dsh_agent import Agent, AgentError, Commands, Outcome

from ..errors import CommandError

# What these change would be gone when the command ends.
_INSTEAD = {
    "/model": "-m",
    "/effort": "--effort",
    "/sandbox": "--sandbox",
    "/new": "dsh run with no --session",
    "/resume": "--session",
    "/fork": "dsh sessions fork",
    "/undo": "dsh sessions fork --turn",
}


async def run_typed(agent: Agent, typed: str) -> Outcome:
    """Words that are no command come back as the outcome's prompt."""
    word = "".join(typed.split(maxsplit=1)[:1]).lower()
    if not word.startswith("/") or (commands := agent.ctx.get(Commands)) is None:
        return Outcome(prompt=typed)
    if word in _INSTEAD:
        raise CommandError(f"{word} is for the chat. Use `{_INSTEAD[word]}`.", 2)
    try:
        outcome = await commands.run(agent, typed)
    except AgentError as error:
        if error.code != "UNKNOWN_COMMAND":
            raise
        raise CommandError(f"{error} To send these words as they are, pipe them in.", 2) from None
    if word == "/help":
        lines = outcome.text.split("\n")
        return Outcome("\n".join(line for line in lines if line.lstrip().partition(" ")[0] not in _INSTEAD))
    return outcome
