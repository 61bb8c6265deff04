"""Tell the model where it is working."""

from dsh_agent import Agent, AgentContext

name = "workspace-prompt"
inject = ["system_prompt"]


def _section(agent: Agent) -> str | None:
    return agent.workspace and (
        f"Your workspace is {agent.workspace}, and relative paths start there. "
        "Look at its files before you answer questions about them."
    )


def apply(ctx: AgentContext) -> None:
    ctx.system_prompt.section("workspace", _section, order=50)
