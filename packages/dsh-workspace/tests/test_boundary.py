import pytest

SECRET = "s3cret"


@pytest.fixture(autouse=True)
def secrets(files, workspace, monkeypatch, world):
    """The workspace is the user's home, as when dsh is run from there."""
    monkeypatch.setenv("HOME", str(workspace))
    monkeypatch.setenv("DSH_HOME", str(workspace / "data"))
    hidden = [".ssh/id", ".aws/credentials", "data/notes", ".env", "app/.env.local", "../outside.txt", "../work2/file"]
    files({**dict.fromkeys(hidden, SECRET), ".env.example": "KEY="})
    (workspace / "link").symlink_to(workspace.parent / "outside.txt")
    (workspace / "up").symlink_to(workspace.parent)
    (workspace / "alias").symlink_to(workspace / ".env")


@pytest.mark.parametrize(
    "path",
    [
        "../outside.txt",
        "../work2/file",
        "link",
        "up/outside.txt",
        "~/.ssh/id",
        ".aws/credentials",
        "data/notes",
        ".env",
        "app/.env.local",
        "alias",
    ],
)
async def test_a_file_outside_or_secret_is_refused_by_any_path(tool, workspace, path):
    for said in (await tool("read", file_path=path), await tool("grep", pattern=".", path=path)):
        assert said.startswith("Error: ")
        assert "outside the workspace" in said or "may hold secrets" in said


async def test_searches_pass_secrets_and_links_by(tool):
    assert await tool("grep", pattern=SECRET) == "No lines match."
    assert await tool("glob", pattern="*") == ".env.example"
