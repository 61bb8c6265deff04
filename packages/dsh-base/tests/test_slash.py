import pytest
from dsh_agent import AgentError
from dsh_base import NEW_SESSION, Harness, sandbox_of, set_sandbox
from dsh_llm import Usage
from dsh_testkit import ScriptedAdapter


@pytest.fixture
def model():
    return ScriptedAdapter()


@pytest.fixture
async def harness(dsh_home, model):
    prices = {"id": "prices", "config": {"models": {"test": {"input": 1, "output": 2}}}}
    async with Harness([prices]) as harness:
        harness.llm.register_adapter(["test"], model)
        yield harness


@pytest.fixture
async def agent(harness, tmp_path):
    return await harness.agent("test", workspace=tmp_path)


@pytest.fixture
def say(harness, agent):
    return lambda line: harness.ctx.commands.run(agent, line)


async def test_help_lists_every_command(say):
    names = [line.split()[0] for line in (await say("/help")).text.splitlines()]
    assert {"/model", "/effort", "/resume", "/fork", "/compact", "/cost", "/new", "/sandbox", "/rename"} <= set(names)
    assert "  read " in (await say("/tools")).text
    assert (await say("/new")).session == NEW_SESSION


async def test_the_effort_reaches_the_model_and_is_dropped_for_one_that_lacks_it(say, agent, model):
    model.add("Hi")
    await say("/effort high")
    await agent.run("Go")
    assert model.requests[0].reasoning_effort == "high"
    assert "echo/echo-default" in (await say("/model")).text
    assert "no effort 'high'" in (await say("/model echo")).text
    agent.settings["reasoning_effort"] = "high"
    await say("/effort default")
    assert (await agent.run("Again")).text == "Echo: Again"


async def test_the_sandbox_mode_changes(say, agent, harness):
    assert "mode is workspace-write" in (await say("/sandbox")).text
    await say("/sandbox read-only")
    assert harness.ctx.permissions.mode(agent) == "read-only"


async def test_fork_and_undo_copy_the_turns_asked_for(say, agent, harness, model):
    model.add("1", "2", "3")
    for prompt in "abc":
        await agent.run(prompt)
    for line, kept in [("/fork", "a1b2c3"), ("/fork 1", "a1"), ("/undo", "a1b2")]:
        copy = await harness.ctx.sessions.open((await say(line)).session)
        assert "".join(m.text for m in copy.derive_messages() if len(m.text) == 1) == kept


async def test_resume_takes_an_id_its_start_or_words(say, harness):
    other = await harness.agent("echo")
    await other.run("Tell me about walruses")
    for argument in (other.session.id, other.session.id[:6], "walrus"):
        assert (await say(f"/resume {argument}")).session == other.session.id
    assert "about walruses" in (await say("/resume")).text


async def test_a_title_can_be_given_before_the_first_turn(say, agent, harness, model):
    model.add("Hi")
    await say("/rename My  work")
    await agent.run("Go")
    assert [info.title for info in await harness.ctx.sessions.list()] == ["My work"]


async def test_only_an_agent_with_a_workspace_has_a_sandbox_mode(agent, harness):
    await set_sandbox(agent, "read-only")
    assert (sandbox_of(agent), sandbox_of(await harness.agent("test"))) == ("read-only", None)


@pytest.mark.parametrize(
    ("left", "keep", "mode"),
    [
        ("read-only", True, "read-only"),
        ("read-only", False, "workspace-write"),
        ("danger-full-access", True, "workspace-write"),
    ],
)
async def test_a_resumed_session_can_keep_a_narrower_mode(agent, harness, model, left, keep, mode):
    model.add("Hi")
    await set_sandbox(agent, left)
    await agent.run("Go")
    resumed = await harness.agent(session=agent.session.id, workspace=agent.workspace)
    await set_sandbox(resumed, "workspace-write", keep_narrower=keep)
    assert sandbox_of(resumed) == mode


async def test_cost_adds_up_and_says_when_it_cannot(say, agent, model):
    model.add(["Hi", Usage(1000, 500, cache_read_tokens=2000)], "No counts")
    await agent.run("Go")
    assert (await say("/cost")).text.splitlines()[:2] == [
        "Tokens   3,000 in (2,000 cached), 500 out; 1 request",
        "Cost     $0.0040",
    ]
    await agent.run("Go")
    assert "Cost     at least $0.0040: a price or a token count is missing." in (await say("/cost")).text


async def test_compact_shortens_the_history(say, agent, model):
    assert (await say("/compact")).text == "There is nothing to compact."
    model.add("long " * 2000, "Short", "A summary")
    await agent.run("One")
    await agent.run("Two")
    assert "The history went from" in (await say("/compact")).text
    assert "long long" not in "".join(message.text for message in agent.session.derive_messages())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("/modle", "Did you mean 'model'?"),
        ("/tmp is full", "start it with another word"),
        ("/effort most", "It has: off, low, high"),
        ("/sandbox readonly", "Did you mean 'read-only'?"),
        ("/fork", "no turns yet"),
        ("/undo 2", "takes nothing after it"),
        ("/resume nothing", "No session has"),
        ("/rename", "A title has 1 to"),
    ],
)
async def test_a_mistake_is_named(say, line, message):
    with pytest.raises(AgentError) as caught:
        await say(line)
    assert message in str(caught.value)
