"""Run the code in the pages for adapter authors. A block whose first line is a comment with a path is that file."""

import dataclasses
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import dsh_llm
import pytest
from dsh_cli.commands.new import SHIPPED
from dsh_llm import Failure, RetryPolicy, open_llm
from dsh_testkit import Response

ROOT = Path(__file__).parents[2]
GUIDE, CONTRACT = ROOT / "docs/write-an-adapter.md", ROOT / "docs/contract.md"
TESTKIT = ROOT / "packages/dsh-testkit/README.md"

pytestmark = pytest.mark.usefixtures("dsh_home")


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def unpack(page, folder):
    for block in blocks(page):
        if named := re.match(r"(?:#|//) (\S+\.\w+)\n", block):
            (folder / named[1]).parent.mkdir(exist_ok=True)
            (folder / named[1]).write_text(block[named.end() :])


def run(folder, program, *arguments, **env):
    command = [Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [GUIDE, CONTRACT, TESTKIT], ids=lambda page: page.name)
def test_all_python_is_in_a_named_file_and_every_link_leads_somewhere(page):
    assert all(re.match(r"# \w+\.py\n", block) for block in blocks(page, "python"))
    links = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(("page", "count"), [(GUIDE, 1), (CONTRACT, 2)], ids=["guide", "contract"])
def test_each_command_prints_what_the_page_shows(page, count, tmp_path):
    unpack(page, tmp_path)
    sessions = [block.removeprefix("$ ").split("\n", 1) for block in blocks(page, "console")]

    assert len(sessions) == count
    for command, shown in sessions:
        assert run(tmp_path, *shlex.split(command)) == shown


@pytest.mark.parametrize(("page", "least"), [(GUIDE, 70), (TESTKIT, 30)], ids=["guide", "testkit"])
def test_the_tests_on_a_page_pass(page, least, tmp_path):
    unpack(page, tmp_path)

    output = run(tmp_path, "pytest", "-q", "-o", "anyio_mode=auto", "-W", "error")

    assert int(re.search(r"(\d+) passed", output)[1]) >= least


def test_the_adapters_and_hooks_pass_strict_mypy(tmp_path):
    for page in (GUIDE, CONTRACT):
        unpack(page, tmp_path)

    output = run(tmp_path, "mypy", "--strict", "acme.py", "acme_http.py", "acme_sdk.py", "hooks.py", "stream.py")

    assert "no issues found in 5 source files" in output


def test_the_http_adapter_takes_an_agent_through_the_answer_that_the_guide_shows(tmp_path, loopback):
    unpack(GUIDE, tmp_path)
    (tmp_path / "a.txt").write_text("The code is 4711.\n")
    (tmp_path / "http.yml").write_text("- insert: [{id: llm-acme, name: ./acme_http.py}]")
    (shown,) = blocks(GUIDE, "text")
    end = shown.splitlines()[-1].encode()
    loopback.reply(Response([shown.encode()]), Response([b'data: {"text": "It is 4711."}\n\n', end]))

    env = {"ACME_BASE_URL": loopback.url, "ACME_API_KEY": "test-key"}
    output = run(tmp_path, "dsh", "run", "--patch", "http.yml", "-m", "acme", "What is the code?", **env)

    assert output.endswith("It is 4711.\n")
    request = loopback.requests[1]
    assert (request.path, request.headers["authorization"]) == ("/generate", "Bearer test-key")
    assert "The code is 4711." in request.json["messages"][-1]["parts"][0]["result"]["text"]


def test_the_entry_point_is_the_one_that_is_generated(tmp_path):
    run(tmp_path, "dsh", "new", "adapter", "acme")
    (shown,) = blocks(GUIDE, "toml")

    assert shown in (tmp_path / "llm-acme/pyproject.toml").read_text()


async def test_no_shipped_route_can_name_a_new_adapter():
    async with open_llm() as llm:
        taken = {provider.id for provider in llm.list_providers()}

    assert taken | {folder.name.removeprefix("llm-") for folder in ROOT.glob("packages/llm-*")} <= SHIPPED


async def test_the_retry_settings_shown_are_the_defaults(tmp_path):
    unpack(CONTRACT, tmp_path)

    async with open_llm(patches=[tmp_path / "retry.yml"]) as llm:
        assert llm.retry.model_dump(exclude_unset=True) == RetryPolicy().model_dump()


def test_the_table_of_codes_says_truly_which_are_retried():
    rows = re.findall(r"^\| (`.*`) \| (Yes|No) \|", CONTRACT.read_text(), re.MULTILINE)
    shown = {code: retried == "Yes" for codes, retried in rows for code in re.findall(r"\w+", codes)}

    assert len(shown) > 20
    assert shown == {code: RetryPolicy().delay(Failure(code, ""), 0) is not None for code in shown}


def test_the_contract_names_every_field():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", CONTRACT.read_text()))))
    modules = {f"dsh_llm.{name}" for name in ("adapter", "chunks", "errors", "messages", "options", "reply")}
    shapes = [s for s in vars(dsh_llm).values() if dataclasses.is_dataclass(s) and s.__module__ in modules]
    fields = {f"{shape.__name__}.{field.name}" for shape in shapes for field in dataclasses.fields(shape) if field.init}

    assert len(shapes) > 20
    assert [field for field in sorted(fields) if field.partition(".")[2] not in words] == []
