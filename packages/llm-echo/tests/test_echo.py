from dsh_llm import Message, open_llm


async def test_it_repeats_the_last_thing_said_exactly():
    async with open_llm() as llm:
        reply = await llm.generate(
            "echo", [Message.user("Old"), Message.assistant("x"), Message.user("  New\n\tline ")]
        )
    assert (reply.text, reply.message.model) == ("Echo:   New\n\tline ", "echo-default")


async def test_the_prefix_is_configurable():
    async with open_llm([{"id": "llm-echo", "config": {"prefix": "You said: "}}]) as llm:
        assert (await llm.generate("echo/any-model", "Hi")).text == "You said: Hi"
