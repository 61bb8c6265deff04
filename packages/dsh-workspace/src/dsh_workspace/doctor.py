"""What `dsh doctor` says of the machine on which tools work."""

from dsh_llm import DOCTOR, Finding

from .context import WorkspaceContext
from .programs import find_program
from .sandbox import Sandbox

name = "workspace-doctor"
inject = ["fs", "subprocess"]


def apply(ctx: WorkspaceContext) -> None:
    async def check(findings: list[Finding]) -> None:
        try:
            here, sandbox = await ctx.fs.resolve(".", "."), ctx.get(Sandbox)
            problem = "no plugin provides one" if sandbox is None else await sandbox.problem(here)
            ripgrep = await find_program(ctx.fs, ctx.subprocess, "rg", here)
        except OSError as error:
            findings.append(Finding("problem", "workspace", f"Its machine cannot be used: {error}"))
            return
        findings += [
            Finding("note", "sandbox", f"Each command will need approval: {problem}.")
            if problem
            else Finding("ok", "sandbox", "Commands can be confined."),
            Finding("ok", "search", f"It uses {ripgrep}.")
            if ripgrep
            else Finding("note", "search", "Install ripgrep to search large trees faster."),
        ]

    ctx.on(DOCTOR, check)
