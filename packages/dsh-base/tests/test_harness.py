import pytest
from cordis import ConfigError
from dsh_base import Harness
from dsh_testkit import ScriptedAdapter, call

pytestmark = pytest.mark.usefixtures("dsh_home")

OWN_LOOP = """
from dsh_agent import AgentLoop
from dsh_llm import Message

class apply(AgentLoop):
    async def run_turn(self, agent):
        said = agent.session.derive_messages()[-1].text
        agent.session.append_message("assistant/message", Message.assistant(said[::-1]))
"""


async def test_only_an_agent_with_a_workspace_has_the_file_tools(tmp_path):
    (tmp_path / "a.txt").write_text("Hello")
    model = ScriptedAdapter(call("read", file_path="a.txt"), "Read", call("read", file_path="a.txt"), "Refused")
    async with Harness() as harness:
        harness.llm.register_adapter(["test"], model)
        await (await harness.agent("test", workspace=tmp_path)).run("Go")
        await (await harness.agent("test")).run("Go")
    inside, outside = model.requests[1], model.requests[3]
    assert {tool.name for tool in inside.tools} >= {"bash", "edit", "glob", "grep", "read", "write"}
    assert outside.tools == ()
    assert str(tmp_path) in inside.system
    assert inside.messages[-1].content[0].text == "1\tHello"
    assert outside.messages[-1].content[0].text == "Error: There is no tool 'read'."


async def test_a_patch_swaps_the_loop(tmp_path):
    (tmp_path / "loop.py").write_text(OWN_LOOP)
    patches = [{"id": "agent-loop", "disabled": True}, {"insert": [{"id": "mine", "name": str(tmp_path / "loop.py")}]}]
    async with Harness(patches=patches) as harness:
        assert (await (await harness.agent("echo")).run("live")).text == "evil"


async def test_the_home_patch_is_read_before_the_callers(dsh_home):
    (dsh_home / "cordis.patch.yml").write_text("- {id: llm-echo, config: {prefix: 'home: '}}")
    for patches, text in [([], "home: Hi"), ([{"id": "llm-echo", "config": {"prefix": "mine: "}}], "mine: Hi")]:
        async with Harness(patches=patches) as harness:
            assert (await (await harness.agent("echo")).run("Hi")).text == text


async def test_turning_off_what_others_need_stops_start_up():
    with pytest.raises(ConfigError, match="needs the service 'agent_loop'"):
        async with Harness(patches=[{"id": "agent-loop", "disabled": True}]):
            pass


async def test_an_error_in_the_block_comes_out_as_itself_and_the_harness_closes():
    harness = Harness()
    with pytest.raises(KeyError):
        async with harness:
            raise KeyError
    with pytest.raises(RuntimeError, match="not open"):
        await harness.agent("echo")
