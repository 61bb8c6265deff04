"""What a streamed answer costs the terminal chat."""

import io
import json
import os
import re
import sys
import tempfile
import time
from itertools import count, islice
from pathlib import Path

import pexpect
from dsh_cli.chat.paint import ansi
from dsh_cli.chat.streaming import MarkdownStream
from rich.console import Console
from rich.markdown import Markdown
from rig import table

WIDTH = 100
DELTAS_A_FRAME = 20
SIZES = (2_000, 20_000)

SHAPES = {
    "prose, lists and code": (
        "",
        "## Part {0}\n\nThe **first** step reads `file_{0}.py` and then checks what it found there with some care.\n\n"
        "- one thing\n- another thing\n\n```python\ndef step_{0}(a, b):\n    return a + b\n```\n\n",
    ),
    "one paragraph": ("", "Sentence {0} goes on with *no* break at all. "),
    "one code block": ("```python\n", "value_{0} = compute(a, b) + {0}  # a remark\n"),
    "one table": ("| Name | Count |\n|---|---|\n", "| item {0} | {0} |\n"),
}

ADAPTER = """
import json, pathlib, anyio
from dsh_llm import Finish, LlmAdapter, TextDelta

inject = ["llm"]

class Long(LlmAdapter):
    async def stream(self, options):
        for index, delta in enumerate(json.loads(pathlib.Path("deltas.json").read_text())):
            yield TextDelta(0, delta)
            if index % 100 == 0:
                await anyio.sleep(0.01)
        yield TextDelta(0, "\\n\\nFINISHED")
        yield Finish()

def apply(ctx):
    ctx.llm.register_adapter(["long"], Long())
"""


def deltas(shape, size):
    """A word and the space after it is one delta."""
    start, part = shape
    words = (word for n in count() for word in re.findall(r"\S+\s*", (start if n == 0 else "") + part.format(n)))
    return list(islice(words, size))


def ours(pieces):
    stream = MarkdownStream()
    for index, piece in enumerate(pieces, 1):
        stream.add(piece)
        if index % DELTAS_A_FRAME == 0:
            ansi(stream.settled(WIDTH))
            ansi(stream.unsettled(WIDTH)[-40:])
    ansi(stream.settled(WIDTH, final=True))


def whole_each_frame(pieces):
    """What `rich.live.Live` does with a growing `Markdown`."""
    console = Console(file=io.StringIO(), width=WIDTH, force_terminal=True)
    for end in range(DELTAS_A_FRAME, len(pieces) + 1, DELTAS_A_FRAME):
        console.render_lines(Markdown("".join(pieces[:end])))


def microseconds(render, pieces):
    render(pieces[: DELTAS_A_FRAME * 2])  # Imports are not what is measured.
    start = time.process_time()
    render(pieces)
    return (time.process_time() - start) / len(pieces) * 1e6


def in_a_terminal(size):
    """CPU seconds of the whole process, from its start to Ctrl-D."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "long.py").write_text(ADAPTER)
        Path(home, "deltas.json").write_text(json.dumps(deltas(SHAPES["prose, lists and code"], size)))
        patch = "- insert: [{id: long, name: ./long.py}]\n- {id: session-title, disabled: true}"
        Path(home, "cordis.patch.yml").write_text(patch)
        before, env = os.times(), os.environ | {"DSH_HOME": home, "TERM": "xterm"}
        arguments = ["-m", "dsh_cli", "-m", "long/m"]
        chat = pexpect.spawn(sys.executable, arguments, cwd=home, env=env, dimensions=(40, WIDTH), timeout=300)
        chat.searchwindowsize = 4000
        chat.expect("/help")
        chat.send("Go\r")
        chat.expect("FINISHED")
        chat.sendeof()
        chat.expect(pexpect.EOF)
        chat.close()
        after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def rendering():
    small, large = SIZES
    yield "µs a delta", f"dsh, {small:,} deltas", f"dsh, {large:,}", f"rich, {small:,}"
    for name, shape in SHAPES.items():
        runs = (ours, small), (ours, large), (whole_each_frame, small)
        yield name.capitalize(), *(f"{microseconds(render, deltas(shape, size)):,.0f}" for render, size in runs)


def whole_chat():
    sizes = 1, *SIZES, SIZES[-1] * 4
    yield "Deltas in the answer", *(f"{size:,}" for size in sizes)
    yield "CPU of the whole chat, in a terminal", *(f"{in_a_terminal(size):.2f} s" for size in sizes)


if __name__ == "__main__":
    table(rendering())
    table(whole_chat())
