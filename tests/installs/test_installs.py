import subprocess
from pathlib import Path

from dsh_testkit import call, chat

ROOT = Path(__file__).parents[2]

ASK = """
import asyncio, importlib.util
from dsh_llm import open_llm

async def main():
    async with open_llm() as llm:
        print([provider.id for provider in llm.list_providers()])
        print((await llm.generate("deepseek/deepseek-flash", "Hi")).text)

asyncio.run(main())
print([name for name in ("openai", "dsh_agent", "dsh_cli", "starlette", "click") if importlib.util.find_spec(name)])
"""


def deepseek(loopback):
    return {"DEEPSEEK_API_KEY": "sk-test", "DEEPSEEK_BASE_URL": loopback.url}


def assert_runs_the_job(env, loopback):
    assert env.run("dsh", "run", "-m", "echo", "Hello").stdout == "Echo: Hello\n"
    (env.folder / "notes.txt").write_text("The code is 4711.\n")
    loopback.reply(chat.reply(call("read", file_path="notes.txt")), chat.reply("It is 4711."))
    assert env.run("dsh", "run", "What is the code?", env=deepseek(loopback)).stdout == "It is 4711.\n"
    assert loopback.requests[-1].json["messages"][-1]["content"] == "1\tThe code is 4711."


def test_the_wheels_run_the_job(environment, loopback):
    assert_runs_the_job(environment("dsh-cli", "dsh-llm-deepseek"), loopback)


def test_pip_installs_the_last_commit_from_a_git_url(environment, loopback):
    env = environment()
    env.install("pip")
    env.run("pip", "install", "--quiet", f"git+{ROOT.as_uri()}")
    assert_runs_the_job(env, loopback)


def test_one_adapter_works_with_no_agent_and_no_sdk(environment, loopback):
    env = environment("dsh-llm-deepseek")
    listed = subprocess.check_output(["uv", "pip", "freeze", "--python", env.python], text=True)
    ours = [line.split()[0] for line in listed.splitlines() if line.startswith("dsh")]
    assert sorted(ours) == ["dsh-cordis-core", "dsh-llm", "dsh-llm-deepseek", "dsh-wire"]
    loopback.reply(chat.reply("Hello."))
    assert env.run("python", "-c", ASK, env=deepseek(loopback)).stdout == "['deepseek']\nHello.\n[]\n"
