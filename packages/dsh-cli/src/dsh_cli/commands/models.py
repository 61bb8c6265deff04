"""`dsh models`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from ..completing import providers
from ..running import boot_options, run_command
from ..terminal import plain

if TYPE_CHECKING:
    from dsh_llm import Llm, ProviderInfo

LIST_SECONDS = 5


@click.command()
@click.argument("provider", required=False, shell_complete=providers)
@click.option("--json", "as_json", is_flag=True, help="Print an array of providers with their models.")
@boot_options
def models(provider: str | None, as_json: bool, patches: tuple[str, ...], profile: str) -> None:
    """List the providers, their keys and their models."""

    async def work() -> None:
        import asyncio

        from dsh_base import Harness

        async with Harness(patches, profile=profile) as harness:
            llm = harness.llm
            chosen = llm.list_providers() if provider is None else [llm.describe(provider)]
            found = await asyncio.gather(*(_describe(llm, info) for info in chosen))
        click.echo(json.dumps(found, indent=2) if as_json else plain(_table(found)))

    run_command(work)


async def _describe(llm: Llm, provider: ProviderInfo) -> dict[str, Any]:
    from dataclasses import asdict

    import anyio
    from dsh_llm import LlmError

    found: dict[str, Any] = {**asdict(provider), "models": [], "error": f"No answer in {LIST_SECONDS} s."}
    with anyio.move_on_after(LIST_SECONDS):
        try:
            found |= {"models": [asdict(model) for model in await llm.list_models(provider.id)], "error": None}
        except LlmError as error:
            found["error"] = None if error.code == "MISSING_CREDENTIAL" else str(error)
    return found


def _table(found: list[dict[str, Any]]) -> str:
    lines = []
    for provider in found:
        key = "has a key" if provider["has_key"] else "needs no key"
        if provider["key_env"]:
            key = f"key from {provider['key_env']}" if provider["has_key"] else f"no key: set {provider['key_env']}"
        lines.append(f"{provider['id']} ({key})")
        names = [f"{provider['id']}/{model['id']}" for model in provider["models"]]
        width = max(map(len, names), default=0)
        lines += [
            f"  {name:{width}}  {_facts(model)}".rstrip() for name, model in zip(names, provider["models"], strict=True)
        ]
        if provider["error"]:
            lines.append(f"  {provider['error']}")
    return "\n".join(lines) or "No adapter is installed. Install one, such as dsh-llm-deepseek."


def _facts(model: dict[str, Any]) -> str:
    efforts = " ".join(f"[{effort}]" if effort == model["default_effort"] else effort for effort in model["efforts"])
    facts = [
        model["context_window"] and f"{model['context_window']:,} tokens",
        model["images"] and "images",
        efforts and f"efforts: {efforts}",
    ]
    return "; ".join(filter(None, facts))
