import dsh_llm_echo
from dsh_testkit import Conformance


class TestEcho(Conformance):
    plugin = dsh_llm_echo
    model = "echo"
