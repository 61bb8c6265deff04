import json

import pytest
from dsh_agent import Event, ToolError, ToolResult
from dsh_base import Harness, bare_key, describe_cost, describe_event, summarise_call, summarise_result
from dsh_llm import ImageBlock, LlmError, TextBlock
from dsh_testkit import ScriptedAdapter, call


@pytest.mark.parametrize(
    ("tool", "arguments", "text"),
    [
        ("bash", {"command": "ls\npwd", "timeout_ms": None}, "bash ls\npwd"),
        ("read", {"file_path": "a.py", "offset": 5}, "read a.py (offset=5)"),
        ("write", {"file_path": "a.py", "content": "x" * 999}, "write a.py"),
        ("grep", {"pattern": "TODO", "include": "*.py"}, 'grep TODO (include="*.py")'),
        ("subagent", {"task": "A long task", "title": "Look"}, "subagent Look"),
        ("mcp__notes__add", {"content": "你好", "tags": [1]}, 'mcp__notes__add (content="你好", tags=[1])'),
        ("bash", '{"command": "echo unfini', "bash echo unfini"),
        ("bash", "not JSON", "bash not JSON"),
        ("ping", "", "ping"),
    ],
)
def test_a_call_shows_what_it_really_does(tool, arguments, text):
    assert str(summarise_call(tool, arguments if isinstance(arguments, str) else json.dumps(arguments))) == text


@pytest.mark.parametrize(
    ("result", "status", "brief"),
    [
        ("a\nb\n", "done", "2 lines"),
        (None, "done", "No output."),
        (ImageBlock(b"x", "image/png"), "done", "1 image"),
        (ToolResult((), meta={"diff": "--- a\n+++ b\n@@ -1 +1,2 @@\n--- old\n+new\n+more\n"}), "done", "+2 -1"),
        (ToolResult((TextBlock("Oops"),), meta={"exit_code": 3}), "failed", "Exit code 3."),
        (ToolError("No such file.\nTry another."), "failed", "No such file."),
        (ToolError("No.", "APPROVAL_REFUSED"), "refused", "Refused."),
    ],
)
async def test_a_result_in_one_line(dsh_home, result, status, brief):
    async def tool():
        """Do it."""
        if isinstance(result, Exception):
            raise result
        return result

    async with Harness() as harness:
        harness.llm.register_adapter(["test"], ScriptedAdapter(call("tool"), "Done"))
        agent = await harness.agent("test", tools=[tool])
        (summary,) = [summarise_result(event) async for event in agent.stream("Go") if event.type == "tool/result"]
    assert (summary.status, summary.brief) == (status, brief)


async def test_retries_fallbacks_subagents_and_limits_are_put_into_words(dsh_home, tmp_path):
    busy = LlmError("Too {busy}", "RATE_LIMIT", retry_after_ms=1)
    spare = ScriptedAdapter(call("subagent", task="Look"), call("glob", pattern="*"), "None", call("glob", pattern="*"))
    patches = [
        {"id": "llm", "config": {"retry": {"max_retries": 1}}},
        {"id": "llm-fallback", "config": {"models": ["spare/m"]}},
        {"id": "agent-limits", "config": {"max_steps": 4}},
    ]
    async with Harness(patches) as harness:
        harness.llm.register_adapter(["test"], ScriptedAdapter(*[busy] * 4))
        harness.llm.register_adapter(["spare"], spare)
        agent = await harness.agent("test/m", workspace=tmp_path)
        await agent.followup("Go").ended.wait()
        events: list[Event] = await agent.session.events()
    notices = [notice for event in events if (notice := describe_event(event))]
    assert [notice.text.partition(" Go on")[0] for notice in notices] == [
        "Too {busy}. Retrying in 0.0 s.",
        "test/m failed: Too {busy}. spare/m takes over for this turn.",
        "Subagent started on test/m: Look",
        "Subagent, step 1: glob *",
        "Subagent finished in 2 steps.",
        "The turn stopped at the limit of 4 steps.",
    ]
    assert (notices[-1].kind, notices[-1].facts["reason"]) == ("limit", "max-steps")


def test_a_small_cost_is_never_shown_as_zero():
    assert list(map(describe_cost, [0, 0.00002, 0.0123, 1234.5])) == ["$0.00", "under $0.0001", "$0.0123", "$1,234.50"]
    assert [describe_cost(None, known) for known in (0, 0.00002, 2)] == ["unknown", "unknown", "at least $2.00"]


@pytest.mark.parametrize("key", ["sk-1", "AB_CD==", "a=b"])
@pytest.mark.parametrize("pasted", ["{}", "\ufeff {}\r\n", "'{}'", "MY_KEY={}", 'export MY_API_KEY = "{}"\n'])
def test_a_key_is_the_same_however_it_was_copied(pasted, key):
    assert bare_key(pasted.format(key)) == key


@pytest.mark.parametrize("width", [24, 25, 26])
async def test_a_diff_too_long_to_log_is_still_counted_whole(dsh_home, tmp_path, width):
    (workspace := tmp_path / "work").mkdir()
    old, new = (f"{letter * width}\n" for letter in "ab")
    writes = [call("write", file_path="f", content=content) for content in (old * 3000, new * 2500)]
    async with Harness() as harness:
        harness.ctx.llm.register_adapter(["scripted"], ScriptedAdapter(*writes, "Done"))
        agent = await harness.agent("scripted", workspace=workspace)
        results = [event async for event in agent.stream("Go") if event.type == "tool/result"]
    assert [summarise_result(event).brief for event in results] == ["+3000 -0", "+2500 -3000"]
