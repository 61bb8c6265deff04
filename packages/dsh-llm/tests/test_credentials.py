import os
import stat

import pytest
from dsh_llm import ApiKey, KeyConfig, LlmError


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("ACME_KEY", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def key(ctx, home):
    return ApiKey("acme", KeyConfig(), ctx.credentials, "ACME_KEY")


async def test_the_environment_beats_a_stored_key_which_beats_env_files(key, home, tmp_path, monkeypatch):
    with pytest.raises(LlmError, match="Set ACME_KEY, or run `dsh keys set acme`"):
        key.get()
    home.mkdir()
    (home / ".env").write_text("ACME_KEY=from-home")
    assert key.get() == "from-home"
    (tmp_path / ".env").write_text("ACME_KEY=from-project")
    assert (key.get(), key.source) == ("from-project", "ACME_KEY in .env")
    key.credentials.store("ACME_KEY", " stored\n")
    assert (key.get(), "ACME_KEY" in os.environ) == ("stored", False)
    monkeypatch.setenv("ACME_KEY", "from-env")
    assert key.get() == "from-env"
    monkeypatch.setenv("ACME_KEY", "")
    key.credentials.store("ACME_KEY", None)
    assert key.get() == "from-project"


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfACME_KEY=abc\r\n",
        b'export ACME_KEY = "abc" # mine\n',
        b"# caf\xe9\nnot a setting\nACME_KEY='abc'",
    ],
)
async def test_an_env_file_reads_as_people_write_it(key, tmp_path, data):
    (tmp_path / ".env").write_bytes(data)
    assert key.get() == "abc"


async def test_an_env_file_cannot_reach_other_variables(key, tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER_SECRET", "hunter2")
    (tmp_path / ".env").write_text("ACME_KEY=${OTHER_SECRET}")
    assert key.get() == "${OTHER_SECRET}"


async def test_a_virtualenv_named_env_is_passed_by_and_utf16_is_named(key, tmp_path, home):
    (tmp_path / ".env").mkdir()
    assert not key.present
    home.mkdir()
    (home / ".env").write_text("ACME_KEY=abc", "utf-16")
    with pytest.raises(LlmError, match="Save it as UTF-8"):
        key.get()


async def test_a_stored_key_is_private_and_is_refused_once_it_is_not(key, home):
    key.credentials.store("ACME_KEY", "hunter2")
    (path,) = (home / "keys").iterdir()
    assert [stat.S_IMODE(p.stat().st_mode) for p in (home, path.parent, path)] == [0o700, 0o700, 0o600]
    path.chmod(0o644)
    with pytest.raises(LlmError, match="chmod 600"):
        key.get()


@pytest.mark.parametrize(("name", "value"), [("ACME_KEY", "hunter2 and more"), ("../ACME_KEY", "hunter2")])
async def test_a_bad_key_or_name_is_refused_and_the_old_key_stays(key, name, value):
    key.credentials.store("ACME_KEY", "old")
    with pytest.raises(LlmError) as caught:
        key.credentials.store(name, value)
    assert ("hunter2" in str(caught.value), key.get()) == (False, "old")


async def test_no_repr_holds_a_key(key):
    key.credentials.store("ACME_KEY", "hunter2")
    configured = ApiKey("acme", KeyConfig(api_key="hunter2"), key.credentials)
    assert "hunter2" not in repr([configured, key.credentials.find("ACME_KEY"), configured.config.model_dump()])


@pytest.mark.parametrize("written", ["${ACME_KEY}", "$ACME_KEY", "!env ACME_KEY", "process.env.ACME_KEY"])
def test_a_variable_in_quotes_is_not_taken_for_the_key(written):
    with pytest.raises(ValueError, match="write !env NAME with no quotes"):
        KeyConfig(api_key=written)


async def test_a_dotenv_line_that_cannot_be_read_is_named_once_and_costs_only_itself(key, tmp_path, caplog):
    (tmp_path / ".env").write_text("A=1\nOTHER_KEY: hunter2\nACME_KEY=abc\n")

    assert (key.get(), key.get()) == ("abc", "abc")
    assert caplog.messages == [".env:2 is not NAME=value, and is passed over."]
