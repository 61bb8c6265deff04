import shlex
import sys

import pytest
from dsh_agent import Decision

PYTHON = shlex.quote(sys.executable)
LONG = 60_000


async def test_a_program_keeps_its_state_between_calls_and_only_new_lines_are_shown(tool):
    await tool("terminal", command=f"{PYTHON} -q", wait_for=">>>", timeout_ms=LONG)
    await tool("terminal", id=1, input="x = 6; print('se' + 't')\n", wait_for="set\n>>>", timeout_ms=LONG)
    said = await tool("terminal", input="x * 7\n", wait_for="42\n>>>", timeout_ms=LONG)
    assert said == ">>> x * 7\n42\n>>>\n[Terminal 1 is open.]"
    said = await tool("terminal", input="exit(3)\n", wait_for="never", timeout_ms=LONG)
    assert said.endswith("[Terminal 1 ended with exit code 3.]")
    assert "open: none" in await tool("terminal", id=1)


@pytest.mark.parametrize(
    ("output", "seen"),
    [
        (r"\033[1;38:5:9mred\033[0m \033]0;title\007\033[>4;2m\033Pzz\033\\\\plain", "red plain"),
        (r"10%%\r100%%\n\033[?1;2;3Adone", "100%\ndone"),
        ("日本語 ⚠️ after", "日本語 ⚠ after"),
        (r"\033[2J\033[2;3Hb\033[1;1Ha", "a\n  b\n[Cursor at row 1, column 2.]"),
        (r"before\n\033[?1049hmenu\033[?1049lafter", "before\nafter"),
    ],
)
async def test_the_model_sees_a_screen_and_no_escape_codes(tool, output, seen):
    said = await tool(
        "terminal", command=f"printf '{output}'".replace("\\\\\\\\", "\\\\"), wait_for="\0", timeout_ms=LONG
    )
    assert said.partition("\n[The text")[0] == seen


async def test_it_is_a_controlling_terminal_that_answers_questions(tool):
    command = r"stty size </dev/tty; stty -echo; printf '\033[6n'; read -d R at; echo at ${at#*[}"
    assert (await tool("terminal", command=command, wait_for="at 2;1", timeout_ms=LONG)).startswith("40 120\nat 2;1")


async def test_wait_for_is_not_met_by_the_echo_of_the_input(tool):
    await tool("terminal", command="PS1='go> ' sh -i", wait_for="go>", timeout_ms=LONG)
    assert "\nfinished\n" in await tool(
        "terminal", input="sleep 1; echo finished\n", wait_for="finished", timeout_ms=LONG
    )
    assert "has not appeared" in await tool("terminal", wait_for="more", timeout_ms=50)


async def test_ctrl_c_stops_a_command_and_close_ends_everything(tool, sleepers, eventually):
    await tool("terminal", command="PS1='go> ' bash --norc -i", wait_for="go>", timeout_ms=LONG)
    await tool("terminal", input=f"{sleepers.command} &\n{sleepers.command}\n")
    await eventually(lambda: len(sleepers) == 2)
    assert "is open" in await tool("terminal", input="\x03", wait_for="go>", timeout_ms=LONG)
    await eventually(lambda: len(sleepers) == 1)
    assert (await tool("terminal", close=True)).splitlines()[-1].startswith(("[Terminal 1 was", "[Terminal 1 ended"))
    await eventually(lambda: len(sleepers) == 0)


async def test_a_terminal_ends_with_its_agent(tool, agent, sleepers, eventually):
    await tool("terminal", command=sleepers.command, timeout_ms=1)
    await eventually(lambda: len(sleepers) == 1)
    await agent.aclose()
    await eventually(lambda: len(sleepers) == 0)


async def test_a_flood_leaves_its_last_lines(tool):
    lines = (await tool("terminal", command="seq 300000", wait_for="300000", timeout_ms=LONG)).splitlines()
    assert lines[0].startswith("[Earlier lines are left out")
    assert lines[1:-1] == [str(number) for number in range(300001 - len(lines[1:-1]), 300001)]
    assert 200 < len(lines) < 250


async def test_each_input_to_an_unconfined_program_needs_approval(tool, user, workspace):
    user.answers, user.trusts_commands = [Decision("once"), Decision("refused")], False
    await tool("terminal", command="sh -i", sandbox_permissions="danger-full-access", justification="To test")
    assert "refused" in await tool("terminal", input="touch made\n")
    assert [asked.subject for asked in user.asked] == ["sh -i", '"touch made\\n"']
    await tool("terminal", close=True)
    assert not (workspace / "made").exists()


@pytest.mark.parametrize("patches", [[{"id": "tool-bash", "disabled": True}]])
async def test_turning_bash_off_leaves_no_other_way_to_run_a_command(tool):
    assert (await tool("terminal", command="true")).startswith("Error: There is no tool 'terminal'.")
