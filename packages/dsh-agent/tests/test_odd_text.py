import pytest
from dsh_agent import AgentError, ToolResult, function_tool
from dsh_llm import TextBlock
from dsh_testkit import call

NAME = b"caf\xe9.txt".decode(errors="surrogateescape")


async def test_a_file_name_that_is_not_utf_8_fails_nothing(ctx, make, model):
    tools = [
        function_tool(lambda: {NAME: [NAME]}, name="names", description=NAME),
        function_tool(lambda: ToolResult((TextBlock("ok"),), meta={"path": NAME}), name="show"),
    ]
    model.add([call("names"), call("show")], "Done")
    agent = await make(tools=tools, system=NAME)
    assert (await agent.run(NAME)).text == "Done"
    assert model.requests[1].messages[2].content[0].text == '{"caf\ufffd.txt":["caf\ufffd.txt"]}'
    assert agent.session.transcript.latest["tool/result"].data["meta"] == {"path": "caf\ufffd.txt"}
    assert await ctx.sessions.list(parent=NAME) == []


async def test_a_result_is_kept_when_its_meta_is_too_deep_to_read_back(make, model):
    deep = []
    for _ in range(220):
        deep = [deep]
    model.add(call("show"))
    agent = await make(tools=[function_tool(lambda: ToolResult((TextBlock("ok"),), meta={"a": deep}), name="show")])
    with pytest.raises(AgentError, match="`meta` of the tool 'show'"):
        await agent.run("Go")
    assert agent.session.derive_messages()[-1].content[0].text == "ok"


async def test_a_heap_of_combining_marks_does_not_stall_search(ctx, make, model):
    model.add("a" + "\u0316\u0301" * 100_000 + " " + "é" * 490 + "-Überraschung")
    result = await (await make()).run("Hi")
    assert [hit.session.id for hit in await ctx.sessions.search("uberraschung")] == [result.session_id]
