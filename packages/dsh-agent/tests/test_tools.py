import functools
import threading
from datetime import date
from typing import Annotated, Literal

import anyio
import pytest
from dsh_agent import TOOL_EXECUTE, AgentError, ToolCall, ToolError, function_tool
from dsh_llm import ImageBlock, TextBlock, ToolCallBlock
from dsh_testkit import call
from pydantic import BaseModel, Field


@pytest.fixture
def use(make, model):
    """Have the model make one call, and return the result that it is given."""

    async def use(tool, block):
        model.add(block, "Done")
        await (await make(tools=[tool])).run("Go")
        return model.requests[-1].messages[-1].content[0]

    return use


class Guest(BaseModel):
    name: str


def book(
    context: ToolCall,
    day: date,
    /,
    guest: Guest,
    json: Annotated[int, Field(description="Seats", ge=1)] = 2,
    *,
    room: Literal["front", "back"] = Field("front", description="Where"),
):
    """Book a table.

    Ask first.
    """
    return {"day": day, "guest": guest, "seats": json, "room": room, "tool": context.name}


async def test_a_typed_function_is_a_schema_and_gets_typed_values(use, model):
    result = await use(book, call("book", day="2027-01-02", guest={"name": "Zoë"}))
    assert result.text == '{"day":"2027-01-02","guest":{"name":"Zoë"},"seats":2,"room":"front","tool":"book"}'
    (schema,) = model.requests[0].tools
    assert (schema.description, schema.parameters["required"]) == ("Book a table.\n\nAsk first.", ["day", "guest"])
    assert list(schema.parameters["properties"]) == ["day", "guest", "json", "room"]
    assert schema.parameters["properties"]["json"] == {
        "default": 2,
        "description": "Seats",
        "minimum": 1,
        "type": "integer",
    }


def divide(a: int, b: int = 1) -> float:
    if a == 13:
        raise ToolError("Unlucky.")
    return object() if a == 7 else a / b


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("divide", '{"a": 1, ', "The arguments are not valid: Invalid JSON"),
        ("divide", "[1]", "should be an object"),
        ("divide", "", "a: Field required"),
        ("divide", '{"a": "many"}', "a: Input should be a valid integer"),
        ("divide", '{"a": 1, "c": 2}', "c: Extra inputs are not permitted"),
        ("divide", '{"a": 1, "arg_b": 2}', "arg_b: Extra inputs are not permitted"),
        ("divid", "{}", "There is no tool 'divid'. Did you mean 'divide'?"),
        ("divide", '{"a": 1, "b": 0}', "Error: ZeroDivisionError: division by zero"),
        ("divide", '{"a": 13}', "Error: Unlucky."),
        ("divide", '{"a": 7}', "its result is not text or JSON"),
    ],
)
async def test_every_failure_goes_back_to_the_model(use, name, arguments, message):
    result = await use(divide, ToolCallBlock("c", name, arguments))
    assert result.is_error
    assert message in result.text


async def test_a_tool_can_return_images_or_nothing(use):
    image = ImageBlock(b"png", "image/png")
    assert (await use(function_tool(lambda: ["Look", image], name="see"), call("see"))).content == (
        TextBlock("Look"),
        image,
    )
    assert (await use(function_tool(lambda: None, name="do"), call("do"))).content == ()


async def test_what_a_partial_fixes_is_out_of_the_models_reach(use, model):
    halve = functools.partial(divide, b=2)
    assert (await use(halve, call("divide", a=3))).text == "1.5"
    assert list(model.requests[0].tools[0].parameters["properties"]) == ["a"]
    assert (await use(halve, call("divide", a=3, b=1))).is_error


async def test_a_blocking_tool_leaves_the_event_loop_free(use):
    loop_ran = threading.Event()

    def wait() -> bool:
        anyio.from_thread.run_sync(loop_ran.set)
        return loop_ran.wait(5)

    assert (await use(wait, call("wait"))).text == "true"


def untypable(lock: threading.Thread):
    pass


def variadic(*names: str):
    pass


@pytest.mark.parametrize(
    ("tool", "reason"),
    [(lambda: 1, "as a name"), (untypable, "no JSON Schema"), (variadic, "name each"), ("add", "not str")],
)
def test_a_function_that_cannot_be_a_tool_says_why(tool, reason):
    with pytest.raises(AgentError, match=reason):
        function_tool(tool)


async def test_an_agents_tools_are_its_own_and_a_plugins_go_with_it(ctx, make):
    def names(agent):
        return [(schema.name, schema.description) for schema in ctx.tools.schemas(agent)]

    fiber = await ctx.inject(["tools"], lambda ctx: ctx.tools.register(function_tool(divide, description="shared")))
    mine = await make(
        tools=[function_tool(divide, description="mine"), function_tool(divide, name="a", description="first")]
    )
    other = await make()
    assert (names(mine), names(other)) == ([("a", "first"), ("divide", "mine")], [("divide", "shared")])
    with pytest.raises(AgentError, match="already a tool named 'divide'"):
        ctx.tools.register(divide)
    await fiber.dispose()
    assert names(other) == []


async def test_middleware_can_refuse_a_call(ctx, use):
    def refuse(call, next):
        raise ToolError(f"{call.name} is not allowed.")

    ctx.on(TOOL_EXECUTE, refuse)
    assert (await use(divide, call("divide", a=1))).text == "Error: divide is not allowed."
