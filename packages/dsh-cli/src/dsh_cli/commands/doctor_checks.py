"""What `dsh doctor` looks at. Plugins add to it through `dsh_llm.DOCTOR`."""

import asyncio
import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import distributions

import anyio
from cordis import ConfigError, Context, explain
from cordis.loader import Loader, boot
from dsh_llm import DOCTOR, Finding, Llm, LlmError, home
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECK_SECONDS = 10


async def examine(profile: str, patches: Sequence[str]) -> list[Finding]:
    findings = list(_packages())
    try:
        async with boot(profile, home=home(), patches=patches, strict=False) as ctx:
            findings += _rows(ctx[Loader])
            if (llm := ctx.get(Llm)) is not None:
                findings += await _providers(llm)
            findings += await _from_plugins(ctx)
    except ConfigError as error:
        findings.append(Finding("problem", "config", str(error)))
    return findings


def _packages() -> Iterator[Finding]:
    installed = {canonicalize_name(dist.name): dist for dist in reversed(list(distributions())) if dist.name}
    ours = {name: installed[name] for name in sorted(installed) if name.startswith("dsh-")}
    unmet = []
    for name, dist in ours.items():
        for need in map(Requirement, dist.requires or ()):
            if need.marker is not None and not need.marker.evaluate({"extra": ""}):
                continue
            have = installed.get(canonicalize_name(need.name))
            if have is None or not need.specifier.contains(have.version, prereleases=True):
                state = f"{have.version} is installed" if have else "it is not installed"
                unmet.append(f"{name} {dist.version} needs {need.name}{need.specifier}, but {state}.")
    yield from (Finding("problem", "packages", problem) for problem in unmet)
    if not unmet:
        yield Finding(
            "ok",
            "packages",
            f"The {len(ours)} dsh packages have what they need, on Python {platform.python_version()}.",
        )


def _rows(loader: Loader) -> Iterator[Finding]:
    skipped = [entry.problem for entry in loader.entries.values() if entry.problem and entry.row.optional]
    yield from (Finding("problem", "config", problem) for problem in loader.problems or skipped)
    if not loader.problems and not skipped:
        yield Finding("ok", "config", f"All {len(loader.entries)} plugins are running. Home is {home()}.")


async def _providers(llm: Llm) -> list[Finding]:
    try:
        providers = llm.list_providers()
    except LlmError as error:
        return [Finding("problem", "keys", str(error))]
    keyless = [provider.id for provider in providers if provider.key_env and not provider.has_key]

    async def check(provider: str, *, has_key: bool) -> Finding:
        try:
            with anyio.fail_after(CHECK_SECONDS):
                await llm.check(provider)
        except TimeoutError:
            return Finding("problem", provider, f"No answer in {CHECK_SECONDS} s.")
        except LlmError as error:
            # Local servers have routes whether or not the user runs them.
            return Finding("note" if error.code == "TRANSPORT" and not has_key else "problem", provider, str(error))
        return Finding("ok", provider, "It answers, and takes the key." if has_key else "It answers.")

    findings = await asyncio.gather(*(check(p.id, has_key=p.has_key) for p in providers if p.id not in keyless))
    if keyless:
        findings.append(
            Finding("note", "keys", f"No key for {', '.join(keyless)}. Add one with `dsh keys set PROVIDER`.")
        )
    return findings


async def _from_plugins(ctx: Context) -> list[Finding]:
    findings: list[Finding] = []
    try:
        with anyio.fail_after(CHECK_SECONDS):
            await ctx.parallel(DOCTOR, findings)
    except TimeoutError:
        findings.append(Finding("problem", "plugins", f"A plugin's check took over {CHECK_SECONDS} s."))
    except ExceptionGroup as errors:
        findings.append(Finding("problem", "plugins", f"A plugin's check raised {explain(errors)}"))
    return findings
