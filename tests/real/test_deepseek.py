"""The DeepSeek adapter against llama.cpp, which speaks the same Chat Completions protocol."""

import subprocess
import sys

import pytest
from dsh_llm import LlmError, open_llm

# So small a model cannot choose among the workspace tools, and reading their schemas would take it most of a minute.
NO_TOOLS = """
from dataclasses import replace
from dsh_agent import AGENT_REQUEST

def apply(ctx):
    async def plain(agent, options, next):
        return await next(agent, replace(options, system=None, tools=(), temperature=0, max_tokens=40))

    ctx.on(AGENT_REQUEST, plain)
"""


@pytest.fixture(autouse=True)
def _endpoint(llama_server, dsh_home, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", f"{llama_server}/v1")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "unused")


async def test_a_tool_is_called_and_its_result_is_in_the_answer(weather_turn):
    turn = await weather_turn("deepseek/smol", [], reasoning_effort="off")

    assert turn.cities == ["Paris"]
    assert turn.steps == 2
    assert "23" in turn.answer
    assert turn.output_tokens > 0


async def test_a_prompt_over_the_context_size_is_an_overflow():
    async with open_llm() as llm:
        with pytest.raises(LlmError) as caught:
            await llm.generate("deepseek/smol", "word " * 3000, reasoning_effort="off")

    assert (caught.value.code, caught.value.status) == ("CONTEXT_WINDOW_EXCEEDED", 400)


def test_dsh_run_prints_the_answer(tmp_path):
    (tmp_path / "no_tools.py").write_text(NO_TOOLS)
    (tmp_path / "patch.yml").write_text("- insert: [{id: no-tools, name: ./no_tools.py}]")
    command = [
        "run",
        "What is the capital of France?",
        "-m",
        "deepseek/smol",
        "--effort",
        "off",
        "--patch",
        "patch.yml",
    ]

    done = subprocess.run(
        [sys.executable, "-m", "dsh_cli", *command], cwd=tmp_path, input="", capture_output=True, text=True, timeout=120
    )

    assert done.returncode == 0, done.stderr
    assert "Paris" in done.stdout
