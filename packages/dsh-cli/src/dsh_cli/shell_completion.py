"""Values for shell completion. It asks no server, and a broken config only means no suggestions."""

import click


def providers(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    import asyncio
    import logging

    from cordis import CordisError
    from dsh_base import Harness

    async def routes() -> list[str]:
        async with Harness(ctx.params.get("patches") or (), profile=ctx.params.get("profile") or "headless") as harness:
            return harness.llm.providers

    logging.disable()
    try:
        return [route for route in asyncio.run(routes()) if route.startswith(typed)]
    except CordisError:
        return []


def profiles(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from importlib.metadata import entry_points

    from dsh_llm import home

    names = {
        *entry_points(group="cordis.bundles").names,
        *(p.parent.name for p in home().glob("profiles/*/profile.yml")),
    }
    return sorted(name for name in names if name.startswith(typed))
