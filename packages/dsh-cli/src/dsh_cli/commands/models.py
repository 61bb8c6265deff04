"""`dsh models`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from ..options import boot_options
from ..runner import run_command
from ..safe_text import plain, table
from ..shell_completion import providers

if TYPE_CHECKING:
    from dsh_llm import Llm, ProviderInfo

LIST_SECONDS = 5
MOST_SHOWN = 12


@click.command()
@click.argument("provider", required=False, shell_complete=providers)
@click.option("--json", "as_json", is_flag=True, help="Print an array of providers with their models.")
@boot_options
def models(provider: str | None, as_json: bool, patches: tuple[str, ...], profile: str) -> None:
    """List the providers, their keys and their models.

    With PROVIDER, list all of its models.
    """

    async def work() -> None:
        import asyncio

        from dsh_base import Harness

        async with Harness(patches, profile=profile) as harness:
            llm = harness.llm
            chosen = llm.list_providers() if provider is None else [llm.describe(provider)]
            found = await asyncio.gather(*(_describe(llm, info) for info in chosen))
        if as_json:
            click.echo(json.dumps(found, indent=2))
        else:
            click.echo(plain(_overview(found) if provider is None else _provider(found[0])))

    run_command(work)


async def _describe(llm: Llm, provider: ProviderInfo) -> dict[str, Any]:
    from dataclasses import asdict

    import anyio
    from dsh_llm import LlmError

    found: dict[str, Any] = {**asdict(provider), "models": [], "error": None, "error_code": None}
    try:
        with anyio.fail_after(LIST_SECONDS):
            found["models"] = [asdict(model) for model in await llm.list_models(provider.id)]
    except TimeoutError:
        found |= {"error": f"No answer in {LIST_SECONDS} s.", "error_code": "TIMEOUT"}
    except LlmError as error:
        if error.code != "MISSING_CREDENTIAL":
            found |= {"error": str(error), "error_code": error.code}
    return found


def _overview(found: list[dict[str, Any]]) -> str:
    """What can be used now comes first, and the rest takes little room."""
    keyless = [p for p in found if p["key_env"] and not p["has_key"]]
    absent = [p for p in found if p["error_code"] == "TRANSPORT" and not p["has_key"]]
    parts = ["\n".join(_provider(p, MOST_SHOWN) for p in found if p not in keyless and p not in absent)]
    if keyless:
        rows = table([[f"  {p['id']}", p["key_env"]] for p in keyless])
        parts.append(f"No key yet. Set the variable, or run `dsh keys set PROVIDER`:\n{rows}")
    if absent:
        parts.append(f"Not running: {', '.join(p['id'] for p in absent)}. `dsh models PROVIDER` shows the address.")
    return "\n\n".join(filter(None, parts)) or "No adapter is installed. Install one, such as dsh-llm-deepseek."


def _provider(provider: dict[str, Any], most: int | None = None) -> str:
    name, variable, models = provider["id"], provider["key_env"], provider["models"]
    key = "has a key" if provider["has_key"] else "needs no key"
    if variable:
        key = f"key from {variable}" if provider["has_key"] else f"no key: set {variable}"
    shown = models[:most]
    lines = [f"{name} ({key})", table([[f"  {name}/{model['id']}", _facts(model)] for model in shown])]
    if len(shown) < len(models):
        lines.append(f"  and {len(models) - len(shown)} more: dsh models {name}")
    if provider["error"]:
        lines.append(f"  {provider['error']}")
    return "\n".join(filter(None, lines))


def _facts(model: dict[str, Any]) -> str:
    efforts = " ".join(f"[{effort}]" if effort == model["default_effort"] else effort for effort in model["efforts"])
    facts = [
        model["context_window"] and f"{model['context_window']:,} tokens",
        model["images"] and "images",
        efforts and f"efforts: {efforts}",
    ]
    return "; ".join(filter(None, facts))
