"""The catalogue of skills, the `skill` tool, and `/name`."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from posixpath import join
from weakref import WeakKeyDictionary

from cordis import PluginConfig, suggest
from dsh_agent import WORKSPACE, Agent, AgentError, Command, Outcome, ToolCall, ToolError
from dsh_llm import DOCTOR, Finding, home

from .. import git
from ..boundary import Boundary
from ..context import WorkspaceContext
from ..fs import Disk
from ..local.fs import LocalFileSystem
from ..permissions import places_of
from ..tools.schema import Omittable
from .shelf import Shelf, Skill, scan

name = "skills"
inject = ["tools", "system_prompt", "commands", "fs", "permissions"]

logger = logging.getLogger("dsh.skills")

_PLACES = (".dsh/skills", ".agents/skills", ".claude/skills")


class Config(PluginConfig):
    folders: tuple[str, ...] = ()
    """More folders of skills, on the machine where dsh runs."""


def apply(ctx: WorkspaceContext, config: Config) -> None:
    here = LocalFileSystem(ctx)  # The user's own skills stay on this machine, wherever the workspace is.
    offered: WeakKeyDictionary[Agent, dict[str, Skill]] = WeakKeyDictionary()
    reported: set[str] = set()

    def scan_own(disk: Disk) -> tuple[list[Skill], list[str]]:
        named = [disk.resolve(path, ".") for path in config.folders]
        usual = [str(home() / "skills"), *(os.path.expanduser(f"~/{place}") for place in _PLACES[1:])]
        skills, problems = scan(disk, [Shelf(path) for path in dict.fromkeys([*named, *usual])])
        return skills, problems + [f"The folder of skills {path} is missing." for path in named if not disk.kind(path)]

    async def find(boundary: Boundary | None) -> tuple[dict[str, Skill], list[str]]:
        own, problems = await here.in_thread(scan_own)
        try:
            project, faults = await ctx.fs.in_thread(lambda disk: scan(disk, _project_shelves(disk, boundary)))
        except OSError as error:
            project, faults = [], [f"The project's skills cannot be read: {error}."]
        found = {skill.text.name: skill for skill in reversed([*project, *own])}
        return dict(sorted(found.items())), [*faults, *problems]

    async def skills_of(agent: Agent) -> dict[str, Skill]:
        if agent.workspace is None:
            return {}
        try:
            skills, problems = await find(await places_of(ctx.permissions).boundary(agent))
        except OSError:  # The host is away, which the tools will say.
            return offered.get(agent, {})
        for problem in problems:
            if problem not in reported:
                reported.add(problem)
                logger.warning("%s", problem)
        return skills

    async def catalogue(agent: Agent) -> str | None:
        skills = offered[agent] = {name: s for name, s in (await skills_of(agent)).items() if s.text.for_model}
        rows = [f"- {name}: {found.text.description}" for name, found in skills.items()]
        return (
            "\n".join(["Before a task that one of these skills fits, load it with `skill`:", *rows]) if rows else None
        )

    async def read(found: Skill, work: Callable[[Disk], str], failure: type[ToolError | AgentError]) -> str:
        try:
            return await (here if found.shelf.project is None else ctx.fs).in_thread(work)
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or error
            raise failure(f"That cannot be loaded from the skill {found.text.name}: {why}.", "SKILL_FAILED") from None

    async def skill(call: ToolCall, name: str, file: Omittable[str] = None) -> str:
        """Load a skill's instructions, or one of its files."""
        skills = offered.get(call.agent, {})
        if name not in skills:
            raise ToolError(f"There is no skill {name!r}.{suggest(name, skills)}", "UNKNOWN_SKILL")
        found = skills[name]
        return await read(found, partial(found.file, name=file) if file else found.load, ToolError)

    async def invoke(found: Skill, agent: Agent, arguments: str) -> Outcome:
        body = await read(found, found.load, AgentError)
        rest = "" if "$ARGUMENTS" in body else arguments
        parts = [f"Follow the skill {found.text.name}:", body.replace("$ARGUMENTS", arguments), rest]
        return Outcome(prompt="\n\n".join(filter(None, parts)))

    async def commands(agent: Agent) -> list[Command]:
        return [Command(name, s.text.description, partial(invoke, s)) for name, s in (await skills_of(agent)).items()]

    async def check(findings: list[Finding]) -> None:
        boundary = None
        with suppress(AgentError):  # Whoever provides the workspace reports that.
            root = await ctx.waterfall(WORKSPACE, lambda folder: ctx.fs.resolve(folder, "."), ".")
            boundary = await ctx.fs.in_thread(lambda disk: Boundary.draw(disk, root, (), ()))
        skills, problems = await find(boundary)
        findings += [Finding("problem", "skills", problem) for problem in problems]
        if skills:
            findings.append(Finding("ok", "skills", f"Found {', '.join(skills)}."))

    ctx.system_prompt.note("skills", catalogue)
    ctx.tools.register(skill, when=lambda agent: bool(offered.get(agent)), parallel=True)
    ctx.commands.source("skills", commands)
    ctx.on(DOCTOR, check)


def _project_shelves(disk: Disk, boundary: Boundary | None) -> list[Shelf]:
    if boundary is None:
        return []
    top = git.top_level(disk, boundary.root) or boundary.root
    folders = (folder for folder in dict.fromkeys([boundary.root, top]) if folder != boundary.home)
    return [Shelf(join(folder, place), top, boundary) for folder in folders for place in _PLACES]
