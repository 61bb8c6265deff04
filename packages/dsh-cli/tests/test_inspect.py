"""config, plugins, doctor, keys and completion."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

ACME = '''
from dsh_llm import DOCTOR, ApiKey, Finding, KeyConfig, LlmAdapter, LlmError, ProviderInfo
from pydantic import SecretStr

inject = ["llm", "credentials"]

class Config(KeyConfig):
    url: str = ""
    pin: SecretStr | None = None
    max_tokens: int = 1
    """How many at most."""

def apply(ctx, config):
    key = ApiKey("acme", config, ctx.credentials, "ACME_API_KEY")

    class Acme(LlmAdapter):
        stream = None

        def describe(self, provider):
            return ProviderInfo(provider, key_env=key.env, has_key=key.present)

        async def check(self, provider):
            if key.get() != "right":
                raise LlmError("The key was refused.", "AUTH")

    ctx.llm.register_adapter(["acme"], Acme())
    ctx.on(DOCTOR, lambda findings: findings.append(Finding("ok", "acme-extra", "Fine.")))
'''


@pytest.fixture
def patch(dsh, dsh_home, tmp_path):
    """Puts the acme adapter in the home patch, and writes p.yml."""
    (dsh_home / "acme.py").write_text(ACME)
    with (dsh_home / "cordis.patch.yml").open("a") as file:
        file.write("\n- insert: [{id: acme, name: ./acme.py}]")

    def write(text):
        (tmp_path / "p.yml").write_text(text)
        return "--patch", "p.yml"

    return write


def test_config_shows_the_layer_that_set_each_field(dsh, patch):
    status, out, _ = dsh(
        "config", *patch("- id: tool-fs\n  disabled: true\n- id: acme\n  config: {maxTokens: !env [N, 5]}")
    )
    assert status == 0
    assert "- id: tool-fs  # bundle workspace\n  name: tool-fs\n  disabled: true  # p.yml:2\n" in out
    assert "  config: {maxTokens: !env [N, 5]}  # p.yml:4\n" in out


@pytest.mark.parametrize(
    "config",
    [
        "{api_key: hunter2}",
        "{apikey: hunter2}",
        "{api_key: !env [KEY, hunter2]}",
        "{api_key: !env SET_KEY}",
        "{api_key_env: sk-hunter2}",
        "{pin: hunter2}",
        "{pin: hunter2, typo: 1}",
        "{url: 'http://me:hunter2@localhost/v1?key=hunter2'}",
    ],
)
def test_no_view_of_the_config_shows_a_secret(dsh, patch, monkeypatch, config):
    monkeypatch.setenv("SET_KEY", "hunter2")
    _, out, err = dsh("config", "--json", *patch(f"- id: acme\n  config: {config}"))
    assert "config" in json.loads(out)[-1]
    assert "hunter2" not in out + err


def test_the_schema_takes_good_patches_and_refuses_mistakes(dsh, patch):
    schema = json.loads(dsh("config", "--schema")[1])
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    validator.validate([{"id": "acme", "config": {"maxTokens": 2, "url": "u"}}, {"insert": [{"name": "./a.py"}]}])
    for mistake in ({"disable": True}, {"config": {"max_token": 2}}, {"config": {"maxTokens": []}}):
        assert not validator.is_valid([{"id": "acme", **mistake}])
    assert "How many at most." in json.dumps(schema)


def test_plugins_explains_a_tree_that_cannot_start(dsh, patch):
    status, out, err = dsh("plugins", "--json", *patch("- id: fs\n  disabled: true"))
    rows = {row["id"]: row for row in json.loads(out)}
    assert (status, rows["fs"]["state"], rows["tools"]["provides"]) == (2, "disabled", ["tools"])
    assert (rows["tool-fs"]["state"], "fs" in rows["tool-fs"]["waits_for"]) == ("pending", True)
    assert "The row 'fs' would, but p.yml:2 disables it." in err
    assert "tools, fs (waiting)" in dsh("plugins", "--patch", "p.yml")[1]


def test_keys_are_stored_listed_checked_and_removed_without_being_shown(dsh, patch):
    def findings():
        status, out, _ = dsh("doctor", "--json")
        found = {finding["subject"]: finding["status"] for finding in json.loads(out)}
        assert {found.pop("sandbox"), found.pop("search")} <= {"ok", "note"}  # As this machine has their programs.
        return status, found

    assert dsh("keys", "set", "acme", input=b"hunter2\n") == (0, "", "Stored ACME_API_KEY.\n")
    assert dsh("keys", "list")[1].split()[-5:] == ["acme", "ACME_API_KEY", "the", "stored", "ACME_API_KEY"]
    assert findings() == (1, {"packages": "ok", "config": "ok", "acme": "problem", "echo": "ok", "acme-extra": "ok"})
    dsh("keys", "set", "ACME_API_KEY", input=b"right")
    assert findings()[0] == 0
    dsh("keys", "remove", "acme")
    assert findings() == (0, {"packages": "ok", "config": "ok", "keys": "note", "echo": "ok", "acme-extra": "ok"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["acme", "hunter2"], "shell history"),
        (["sk-hunter2-hunter2-hunter2"], "Name a provider"),
        (["acem"], "Did you mean 'acme'?"),
        (["echo"], "reads no key"),
        (["acme"], "holds no key"),
    ],
)
def test_a_slip_in_setting_a_key_does_not_repeat_it(dsh, patch, arguments, message):
    status, _, err = dsh("keys", "set", *arguments)
    assert (status, message in err, "hunter2" in err) == (2, True, False)


def test_doctor_finds_a_version_clash_and_a_bad_patch(dsh, patch, tmp_path, monkeypatch):
    metadata = tmp_path / "site" / "dsh_llm_old-1.0.dist-info" / "METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Metadata-Version: 2.1\nName: dsh-llm-old\nVersion: 1.0\nRequires-Dist: dsh-llm<0.1\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    status, out, _ = dsh("doctor", *patch("- id: lm\n  disabled: true"))
    assert status == 1
    assert "dsh-llm-old 1.0 needs dsh-llm<0.1, but 0." in out
    assert "p.yml:1: No row has the id 'lm'. Did you mean 'llm'?" in out


@pytest.mark.parametrize(
    ("words", "offered"),
    [("mod", "models"), ("run --pro", "--profile"), ("run -m ec", "echo"), ("run --profile he", "headless")],
)
def test_bash_completes(dsh, words, offered):
    script = f"""
        eval "$(dsh completion bash)"
        COMP_WORDS=(dsh {words}); COMP_CWORD={len(words.split())}
        _dsh_completion dsh; echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert (
        subprocess.check_output(["bash", "-c", script], env={**os.environ, "PATH": path}, text=True) == f"{offered}\n"
    )


@pytest.mark.parametrize("pasted", [b'"abc=="', b"ACME_API_KEY=abc==\r\n", b"export ACME_API_KEY='abc=='"])
def test_a_key_may_be_pasted_as_it_stands_in_a_script(dsh, patch, dsh_home, pasted):
    dsh("keys", "set", "acme", input=pasted)
    assert (dsh_home / "keys" / "ACME_API_KEY").read_text() == "abc==\n"
