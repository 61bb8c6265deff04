"""The slash commands that every front end has."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from cordis import suggest
from dsh_agent import Agent, AgentContext, AgentError, Command, Commands, Compaction, Outcome, Sessions, Tools
from dsh_llm import Llm, ModelInfo
from dsh_workspace import SANDBOX_MODES, Permissions

from .offers import offered_models
from .usage import spending

name = "slash-commands"
inject = ["commands", "llm", "sessions"]

NEW_SESSION = ""
"""As `Outcome.session`: start a fresh session, with this agent's model, settings and sandbox mode."""

_LISTED = 20
_OFFERED_SESSIONS = 200
_MODES = {
    "read-only": "Every change to a file needs approval",
    "workspace-write": "Change files in the workspace; no network",
    "danger-full-access": "No sandbox and no approvals",
}

Choices = Sequence[tuple[str, str]]


def apply(ctx: AgentContext) -> None:
    for command in (
        Command("help", "List the commands", _help),
        Command("model", "Show or change the model", _model, _models),
        Command("effort", "Show or change the reasoning effort", _effort, _efforts),
        Command("sandbox", "Show or change what tools may do without asking", _sandbox, _modes),
        Command("new", "Start a new session", _new),
        Command("resume", "Go on with an earlier session, by id or by words in it", _resume, _sessions),
        Command("fork", "Go on in a copy of this session, or of its first N turns", _fork),
        Command("undo", "Go on in a copy without the last turn; files stay as they are", _undo),
        Command("rename", "Give this session a title", _rename),
        Command("compact", "Summarise the history to make room", _compact),
        Command("cost", "Show tokens, cost and how full the context is", _cost),
        Command("tools", "List the tools that the model has", _tools),
    ):
        ctx.commands.register(command)


def _mistake(message: str) -> AgentError:
    return AgentError(message, "INVALID_COMMAND")


def _columns(rows: Iterable[tuple[str, str]]) -> str:
    rows = list(rows)
    width = max((len(left) for left, _ in rows), default=0)
    return "\n".join(f"  {left:{width}}  {right}".rstrip() for left, right in rows)


def _menu(heading: str, choices: Choices, command: str) -> Outcome:
    more = f"\n  and {len(choices) - _LISTED} more" if len(choices) > _LISTED else ""
    return Outcome(f"{heading} Choose with /{command}:\n{_columns(choices[:_LISTED])}{more}" if choices else heading)


def _between_turns(agent: Agent, command: str, argument: str = "") -> None:
    if argument:
        raise _mistake(f"/{command} takes nothing after it.")
    if agent.busy:
        raise AgentError(f"A turn is running. Stop it or wait for its end, then use /{command}.", "SESSION_BUSY")


async def _help(agent: Agent, argument: str) -> Outcome:
    commands = await agent.ctx[Commands].of(agent)
    return Outcome(_columns((f"/{command.name}", command.help) for command in commands.values()))


async def _models(agent: Agent) -> Choices:
    return await offered_models(agent.ctx[Llm])


async def _model(agent: Agent, argument: str) -> Outcome:
    if not argument:
        return _menu(f"The model is {agent.model}.", await _models(agent), "model NAME")
    llm = agent.ctx[Llm]
    provider, model = await llm.route(argument)
    info, route = await llm.resolve_model(provider, model), llm.describe(provider)
    agent.model = f"{provider}/{model}"
    said = [f"The model is now {agent.model}."]
    if (effort := agent.settings.get("reasoning_effort")) and effort not in info.efforts:
        del agent.settings["reasoning_effort"]
        said.append(f"It has no effort {effort!r}, so it uses its default.")
    if route.key_env and not route.has_key:
        said.append(f"It has no key yet: run `dsh keys set {provider}`.")
    return Outcome(" ".join(said))


async def _info(agent: Agent) -> ModelInfo:
    return await agent.ctx[Llm].resolve_model(*await agent.ctx[Llm].route(agent.model))


async def _efforts(agent: Agent) -> Choices:
    info = await _info(agent)
    choices = [(effort, "The default" if effort == info.default_effort else "") for effort in info.efforts]
    return choices and [*choices, ("default", "Leave it to the model")]


async def _effort(agent: Agent, argument: str) -> Outcome:
    efforts = dict(await _efforts(agent))
    if not efforts and argument != "default":
        raise _mistake(f"{agent.model} has no reasoning efforts to choose from.")
    if not argument:
        effort = agent.settings.get("reasoning_effort") or "the model's default"
        return _menu(f"The effort is {effort}.", list(efforts.items()), "effort NAME")
    if argument not in (*efforts, "default"):
        raise _mistake(f"{agent.model} has no effort {argument!r}. It has: {', '.join(efforts)}.")
    agent.settings["reasoning_effort"] = None if argument == "default" else argument
    return Outcome(f"The effort is now {agent.settings['reasoning_effort'] or 'the default'}.")


async def _modes(agent: Agent) -> Choices:
    return [(mode, _MODES[mode]) for mode in SANDBOX_MODES]


async def _sandbox(agent: Agent, argument: str) -> Outcome:
    if (permissions := agent.ctx.get(Permissions)) is None or agent.workspace is None:
        raise _mistake("This agent has no workspace, and so no sandbox.")
    if not argument:
        return _menu(f"The sandbox mode is {permissions.mode(agent)}.", await _modes(agent), "sandbox MODE")
    await permissions.set_mode(agent, argument)
    mode = permissions.mode(agent)
    return Outcome(f"The sandbox mode is now {mode}. {_MODES[mode]}.")


async def _new(agent: Agent, argument: str) -> Outcome:
    _between_turns(agent, "new", argument)
    return Outcome("This is a new session.", session=NEW_SESSION)


async def _sessions(agent: Agent) -> Choices:
    """Those of this folder come first."""
    others = [info for info in await agent.ctx[Sessions].list(limit=_OFFERED_SESSIONS) if info.id != agent.session.id]
    return [
        (info.id, f"{datetime.fromtimestamp(info.updated_at / 1000):%Y-%m-%d %H:%M}  {info.title}")
        for info in sorted(others, key=lambda info: info.workspace != agent.workspace)
    ]


async def _resume(agent: Agent, argument: str) -> Outcome:
    recent = await _sessions(agent)
    if not argument:
        return _menu("These are the newest sessions." if recent else "There is no other session.", recent, "resume ID")
    _between_turns(agent, "resume")
    sessions = agent.ctx[Sessions]
    found = [(info.id, info.title) for info in await sessions.list() if info.id.startswith(argument)]
    found = [choice for choice in found if choice[0] == argument] or found
    if not found:
        hits = await sessions.search(argument)
        found = [(hit.session.id, hit.session.title) for hit in hits if hit.session.id != agent.session.id]
    if not found:
        problem = f"No session has the id or the words {argument!r}.{suggest(argument, dict(recent))}"
        raise AgentError(problem, "SESSION_NOT_FOUND")
    if len(found) > 1:
        return _menu("Several sessions match.", found, "resume ID")
    return Outcome(f"Resumed session {found[0][0]}.", session=found[0][0])


def _turns(agent: Agent) -> int:
    if not agent.session.transcript.turn:
        raise _mistake("This session has no turns yet.")
    return agent.session.transcript.turn


async def _fork(agent: Agent, argument: str) -> Outcome:
    _between_turns(agent, "fork")
    if argument and not (argument.isdecimal() and len(argument) < 10):
        raise _mistake(f"/fork takes a number of turns from 0 to {_turns(agent)}, or nothing.")
    _turns(agent)
    fork = await agent.ctx[Sessions].fork(agent.session.id, int(argument) if argument else None)
    return Outcome(f"This is session {fork.id}, a copy. The original is {agent.session.id}.", session=fork.id)


async def _undo(agent: Agent, argument: str) -> Outcome:
    _between_turns(agent, "undo", argument)
    fork = await agent.ctx[Sessions].fork(agent.session.id, _turns(agent) - 1)
    text = f"The last turn is left out of this copy; session {agent.session.id} keeps it. No file was changed back."
    return Outcome(text, session=fork.id)


async def _rename(agent: Agent, argument: str) -> Outcome:
    async with agent.session.writing():  # So that this very session object hears of it.
        await agent.ctx[Sessions].rename(agent.session.id, argument)
    return Outcome(f"The title is now: {agent.session.transcript.title}")


async def _compact(agent: Agent, argument: str) -> Outcome:
    _between_turns(agent, "compact", argument)
    if (compaction := agent.ctx.get(Compaction)) is None:
        raise _mistake("The row `compaction` is turned off.")
    before, _ = await compaction.fill(agent.session.transcript, None)
    if not await compaction.compact(agent):
        return Outcome("There is nothing to compact.")
    after, _ = await compaction.fill(agent.session.transcript, None)
    return Outcome(f"The history went from about {before:,} to {after:,} tokens.")


async def _cost(agent: Agent, argument: str) -> Outcome:
    return Outcome(str(await spending(agent.ctx, agent.session.transcript, agent.model)))


async def _tools(agent: Agent, argument: str) -> Outcome:
    tools = agent.ctx[Tools].schemas(agent)
    rows = [(tool.name, " ".join(tool.description.split()).partition(". ")[0].rstrip(".")[:100]) for tool in tools]
    return Outcome(_columns(rows) or "The model has no tools.")
