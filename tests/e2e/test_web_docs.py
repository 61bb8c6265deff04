import re

import anyio
from dsh_base import Harness
from dsh_web.api import chat, models, plugins, sessions


async def test_the_script_of_the_api_page(open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = open_page("docs/web-api.md")
    async with Harness(profile="web") as harness, harness.ctx["web"].serve(harness.ctx, port=0) as site:
        url, token = site.url.split("/?token=")
        assert await anyio.to_thread.run_sync(lambda: page.play(DSH_WEB_URL=url, DSH_WEB_TOKEN=token))


def test_the_api_page_lists_every_route(open_page):
    routes = [route for module in (chat, models, plugins, sessions) for route in module.ROUTES]
    served = {f"{method} {route.path_format[4:]}" for route in routes for method in route.methods - {"HEAD"}}
    assert set(re.findall(r"^\| `([A-Z]+ /\S+)`", open_page("docs/web-api.md").text, re.MULTILINE)) == served
