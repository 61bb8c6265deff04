import pytest
from dsh_llm import LlmError
from dsh_testkit import call
from pydantic import BaseModel


class City(BaseModel):
    name: str
    people: int


OSLO = '{"name": "Oslo", "people": 7}'


def count() -> int:
    return 7


async def test_the_answer_is_validated_and_the_next_turn_is_free_again(make, model):
    model.add(f"```json\n{OSLO}\n```", "Plain")
    agent = await make()
    assert (await agent.run("Capital?", output=City)).output == City(name="Oslo", people=7)
    assert (await agent.run("Thanks")).output is None
    assert [request.output_schema for request in model.requests] == [City.model_json_schema(), None]


async def test_tools_stay_usable_and_an_invalid_answer_is_corrected(make, model):
    model.add(call("count"), '{"name": "Oslo"}', OSLO)
    assert (await (await make(tools=[count])).run("Capital?", output=City)).output.people == 7
    assert [request.output_schema is not None for request in model.requests] == [False, False, True]
    assert '"people"' in model.requests[0].messages[0].text
    assert "people: Field required" in model.requests[2].messages[-1].text


async def test_a_model_with_no_native_schema_is_asked_in_words(make, model):
    model.supports = frozenset({"system"})
    model.add(OSLO)
    assert (await (await make()).run("Capital?", output=City)).output.name == "Oslo"


async def test_it_gives_up_after_two_corrections(make, model):
    model.add("no", "no", "no", OSLO)
    with pytest.raises(LlmError, match="not a valid City") as caught:
        await (await make()).run("Capital?", output=City)
    assert (caught.value.code, len(model.requests)) == ("INVALID_OUTPUT", 3)


async def test_output_must_be_a_model(make):
    with pytest.raises(TypeError, match="pydantic model class"):
        await (await make()).run("Capital?", output=dict)
