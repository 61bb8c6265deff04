import signal
import subprocess
import sys

import pytest

SCRIPT = """
import signal, sys
import anyio
from dsh_base import SyncHarness
from dsh_llm import TextDelta
from dsh_testkit import ScriptedAdapter

async def hang(options):
    yield TextDelta(0, "So far")
    await anyio.sleep(0.2)  # Most likely the main thread waits again by now, which is the hard case.
    print("answering", flush=True)
    await anyio.sleep_forever()

async def register(harness):
    harness.ctx.llm.register_adapter(["test"], ScriptedAdapter(hang, "Fine"))

signal.signal(signal.SIGINT, signal.default_int_handler)
with SyncHarness() as harness:
    harness.call(register)
    agent = harness.agent("test/m")
    try:
        agent.run("Hi") if sys.argv[1] == "run" else list(agent.stream("Hi"))
    except KeyboardInterrupt:
        stored = harness.call(lambda harness: harness.ctx.sessions.open(agent.session_id))
        print(stored.derive_messages()[-1].text)
    abandoned = agent.stream("Go on")
    next(abandoned)
"""


@pytest.mark.parametrize("way", ["run", "stream"])
def test_ctrl_c_reaches_the_script_once_the_answer_is_in_the_log(dsh_home, way):
    command = [sys.executable, "-c", SCRIPT, way]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as script:
        try:
            assert script.stdout.readline() == "answering\n"
            script.send_signal(signal.SIGINT)
            assert (script.stdout.read(), script.wait()) == ("So far\n", 0)
        finally:
            script.kill()
