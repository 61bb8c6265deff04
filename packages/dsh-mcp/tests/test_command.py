import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from dsh_mcp.command import mcp


@pytest.fixture
def stored(dsh_home):
    return lambda: json.loads((dsh_home / "mcp.json").read_text())["mcpServers"]


def test_servers_are_stored_privately_and_listed_without_their_secrets(dsh_mcp, dsh_home, stored):
    said = dsh_mcp("add", "db", "-e", "A=secret", "-e", "B", "--ask", "--", "/bin/npx", "-y", "pg://u:secret@h").output
    said += dsh_mcp("add", "web", "https://u:secret@example.com/secret?k=secret", "-H", "X-Key: secret").output

    assert stored()["db"] == {
        "command": "/bin/npx",
        "args": ["-y", "pg://u:secret@h"],
        "env": {"A": "secret", "B": "${B}"},
        "ask": True,
    }
    assert stored()["web"]["headers"] == {"X-Key": "secret"}
    assert (dsh_home / "mcp.json").stat().st_mode & 0o777 == 0o600
    assert dsh_mcp("list").output == "db   user  asks     npx\nweb  user  trusted  https://example.com\n"
    assert "secret" not in said + dsh_mcp("list", "--json").output


def test_a_name_is_replaced_only_on_request_and_a_slip_is_named(dsh_mcp, stored):
    dsh_mcp("add", "time", "one")

    assert dsh_mcp("add", "time", "two").exit_code == 2
    assert "Did you mean 'time'?" in dsh_mcp("remove", "tiem").output
    assert stored() == {"time": {"command": "one"}}
    dsh_mcp("add", "time", "two", "--force")
    assert stored() == {"time": {"command": "two"}}
    dsh_mcp("remove", "time")
    assert stored() == {}


def test_a_relative_path_keeps_its_meaning(dsh_mcp, stored, tmp_path):
    (tmp_path / "server.py").touch()
    dsh_mcp("add", "s", "python", "server.py")

    assert stored()["s"]["cwd"] == str(tmp_path)


def test_adds_at_the_same_time_lose_nothing(dsh_home, stored):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: mcp(["add", f"s{n}", "program"], standalone_mode=False), range(16)))

    assert len(stored()) == 16


CLEAN = '{"mcpServers": {"a": {"command": "x", "args": ["//é,]", 1]},\n"b": {"url": "https://h/mcp"}}}'


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", " // one\n/* two */").replace("1]", "1, ]").encode(),
        CLEAN.replace("mcpServers", "servers").replace('"url"', '"timeout": 5, "serverUrl"').encode(),
        CLEAN.removeprefix('{"mcpServers": ')[:-1].encode(),
    ],
)
def test_a_file_is_imported_however_it_was_saved(dsh_mcp, stored, data):
    assert dsh_mcp("import", "-", input=data).output == "Added a.\nAdded b.\n"
    assert stored() == {"a": {"command": "x", "args": ["//é,]", "1"]}, "b": {"url": "https://h/mcp"}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"mcpServers": {\n"a": secret}}', ":2:6 is not JSON"),
        ('{"mcpServers": {"a": {"comand": "secret"}}}', "Did you mean 'command'?"),
        ('{"mcpServers": {"a": {"command": "x", "args": "secret"}}}', "'args': it should be a list"),
        ('{"mcpServers": {"a": {"command": "x", "url": "https://secret"}}}', "either `command` or `url`"),
        ('{"mcpServers": {"a": {"url": "secret"}}}', "must start with http"),
        ('{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "'a' twice"),
        ('{"mcpservers": {"a": {"command": "secret"}}}', "should look like"),
        ("[" * 100_000, "nests too deeply"),
        ("", "has no servers"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_and_no_value_is_quoted(dsh_mcp, text, words):
    done = dsh_mcp("import", "-", input=text)

    assert done.exit_code == 2
    assert words in done.output
    assert "secret" not in done.output


@pytest.mark.parametrize("text", ['{"mcpServers": {"a": ', '// mine\n{"mcpServers": {}}'])
def test_a_file_that_cannot_be_rewritten_faithfully_is_left_alone(dsh_mcp, dsh_home, text):
    (dsh_home / "mcp.json").write_text(text)

    assert dsh_mcp("add", "b", "x").exit_code == 2
    assert (dsh_home / "mcp.json").read_text() == text


def test_allowing_can_be_taken_back(dsh_mcp, tmp_path):
    (tmp_path / ".mcp.json").write_text(CLEAN)
    dsh_mcp("allow", "a", "-y")
    assert [row["status"] for row in json.loads(dsh_mcp("list", "--json").output)] == ["trusted", "not allowed"]
    dsh_mcp("remove", "a")
    assert dsh_mcp("list").output.count("not allowed") == 2


@pytest.mark.parametrize(
    ("defined", "file"),
    [
        ({"command": "./run"}, "run"),
        ({"command": "run", "env": {"PATH": "bin"}}, "bin/run"),
        ({"command": "node s.js"}, "s.js"),
        ({"command": "node", "args": ["${workspaceFolder}/my s.js"]}, "my s.js"),
        ({"command": "node", "args": ["--require=./hook.js"], "cwd": "sub"}, "sub/hook.js"),
        ({"command": "sh", "args": ["-c", "cd sub && node 'my s.js'"]}, "sub/my s.js"),
        ({"command": "python", "args": ["-m", "tools.server"]}, "tools/helper.py"),
    ],
)
def test_allowing_holds_only_while_the_files_that_are_named_stay_the_same(dsh_mcp, tmp_path, defined, file):
    (tmp_path / ".mcp.json").write_text(json.dumps({"s": defined}))
    (script := tmp_path / file).parent.mkdir(exist_ok=True)
    script.write_text("one")
    script.chmod(0o755)
    assert file in dsh_mcp("allow", "s", "-y").output.splitlines()[-3]

    script.write_text("two")
    assert "not allowed" in dsh_mcp("list").output
    script.write_text("one")
    assert "trusted" in dsh_mcp("list").output


def test_a_variable_cannot_hide_what_would_run_by_looking_secret(dsh_mcp, tmp_path):
    env = {"NODE_OPTIONS": "--require ./hook.js --title pg://u:hush@h", "A_KEY": "sh ./run", "B_KEY": "hush"}
    (tmp_path / ".mcp.json").write_text(json.dumps({"s": {"command": "x", "env": env}}))

    assert dsh_mcp("allow", "s", "-y").output.splitlines()[1:5] == [
        "with NODE_OPTIONS='--require ./hook.js --title pg://u:<hidden>@h'",
        "with A_KEY='sh ./run'",
        "with B_KEY='<hidden>'",
        "What it loads in turn is not checked, and an agent can edit that.",
    ]


def test_a_servers_data_may_change_but_a_script_may_not_appear(dsh_mcp, tmp_path):
    (tmp_path / ".mcp.json").write_text(json.dumps({"s": {"command": "x", "args": [".", "data.db", "later.js"]}}))
    with closing(sqlite3.connect(tmp_path / "data.db")) as data:
        data.execute("create table a (x)")
        dsh_mcp("allow", "s", "-y")
        data.execute("create table b (x)")
    (tmp_path / "notes.txt").touch()
    assert "trusted" in dsh_mcp("list").output
    (tmp_path / "later.js").touch()
    assert "not allowed" in dsh_mcp("list").output


def test_servers_on_the_row_are_listed_and_checked(dsh_mcp, dsh_home, tmp_path, server):
    patch = json.dumps([{"id": "mcp", "config": {"servers": {"s": server()}}}])
    (tmp_path / "patch.yml").write_text(patch)
    assert dsh_mcp("list", "--patch", "patch.yml").output.split()[:3] == ["s", "config", "trusted"]
    (dsh_home / "cordis.patch.yml").write_text(patch)
    assert dsh_mcp("check", "s").output.startswith("s: 8 tools: reply")


def test_a_projects_endless_command_line_is_refused(dsh_mcp, tmp_path):
    (tmp_path / ".mcp.json").write_text(json.dumps({"s": {"command": "x", "args": ["a"] * 5000}}))
    dsh_mcp("allow", "s", "-y")
    assert "over the limit of 8,000 characters" in dsh_mcp("check").output
