"""What needs no server. The rest is in the repository's tests/ssh."""

import socket

import pytest
from cordis import ConfigError
from cordis.loader import boot
from dsh_agent import AgentError


def moved(**config):
    row = {"id": "ssh", "name": "dsh-ssh", "config": config}
    return [{"id": "fs", "disabled": True}, {"id": "subprocess", "disabled": True}, {"insert": [row]}]


async def test_a_host_that_does_not_answer_is_named(dsh_home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        patches = moved(host="127.0.0.1", port=mute.getsockname()[1], workspace="~", connect_timeout_ms=300)
        async with boot("workspace", patches=patches) as ctx:
            with pytest.raises(AgentError, match=r"127\.0\.0\.1 cannot be reached: no answer in 0\.3 s"):
                await ctx.agents.create(workspace=".")


async def test_the_current_folder_is_not_guessed(dsh_home):
    async with boot("workspace", patches=moved(host="127.0.0.1")) as ctx:
        with pytest.raises(AgentError, match="Set `workspace`"):
            await ctx.agents.create(workspace=".")


async def test_a_url_is_not_a_host(dsh_home):
    with pytest.raises(ConfigError, match="host"):
        async with boot("workspace", patches=moved(host="ssh://127.0.0.1/project")):
            pass
