"""`kill -9` at seeded points of a turn that uses tools."""

import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

VICTIM = Path(__file__).with_name("victim.py")
POINTS = 200


async def test_the_session_goes_on_and_no_tool_runs_twice(dsh_home, tmp_path, monkeypatch):
    subprocess.run([sys.executable, VICTIM, tmp_path, str(POINTS)], check=True, timeout=1500)
    turn, seen = runpy.run_path(VICTIM)["turn"], Counter()
    for number in range(POINTS):
        monkeypatch.setenv("DSH_HOME", str(tmp_path / str(number)))
        session = await turn("Go on")
        ran = Counter((tmp_path / str(number) / "ran").read_text().split())
        messages = session.derive_messages()
        told = {b.tool_call_id: b.text for message in messages for b in message.content if b.type == "tool-result"}
        assert (messages[-1].text, len(told)) == ("Done", 7), number
        assert ran.keys() <= told.keys(), number
        for call_id, text in told.items():
            outcome = "ok" if text == "ok" else "unknown" if "outcome is unknown" in text else "not started"
            assert ran[call_id] in {"ok": (1,), "unknown": (0, 1), "not started": (0,)}[outcome], (number, call_id)
            seen[outcome, ran[call_id]] += 1
    assert len(seen) == 4, f"The points missed a kind of moment: {seen}"
