"""A workspace whose git data lies outside it: a subfolder of a repository, a linked work tree or a submodule."""

import subprocess

import pytest
from dsh_agent import Decision

COMMIT = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m x"
WISH = {"sandbox_permissions": "repository-write", "justification": "To commit"}


@pytest.fixture
def main(tmp_path):
    (tmp_path / "main").mkdir()
    subprocess.run(f"git init -q && {COMMIT}", shell=True, cwd=tmp_path / "main", check=True)
    return tmp_path / "main"


@pytest.fixture(params=["subfolder", "work tree"])
def workspace(request, main):
    if request.param == "subfolder":
        (main / "sub").mkdir()
        return main / "sub"
    subprocess.run(["git", "worktree", "add", "-q", "../linked"], cwd=main, check=True)
    return main.parent / "linked"


async def test_a_commit_is_asked_for_and_stays_confined(bash, user, main, workspace):
    assert "Read-only file system" in await bash(command := f"touch a && git add a && {COMMIT}")
    user.answers = [Decision("once")] * 2
    assert await bash(command, **WISH) == "[No output.]"
    assert f"in the repository {main}/.git, except" in user.asked[0].reason
    assert await bash("git ls-tree --name-only HEAD; git status --short") == "a"
    assert "Read-only file system" in await bash(f"touch {main}/beside", **WISH)
    assert "Read-only file system" in await bash(COMMIT)


@pytest.mark.parametrize("workspace", ["subfolder"], indirect=True)
async def test_a_submodule_opens_only_its_own_repository(bash, user, main, workspace):
    add = f"rmdir sub && git -c protocol.file.allow=always submodule -q add {main} sub"
    subprocess.run(add, shell=True, cwd=main, check=True)
    user.answers = [Decision("once")]
    said = await bash(f"{COMMIT} && git rev-list --count HEAD; touch ../.git/a", **WISH)
    assert said.startswith("2\ntouch: cannot touch '../.git/a': Read-only file system")


async def test_its_config_and_hooks_are_still_protected(bash, user, main):
    repository, user.answers = main / ".git", [Decision("once")]
    config = (repository / "config").read_text()
    said = await bash(f"git config a.b c; cd {repository}; touch hooks/pre-commit config.worktree", **WISH)
    assert f"{repository}/config.worktree could run commands outside the sandbox" in said
    assert (repository / "config").read_text() == config
    assert not (repository / "hooks/pre-commit").exists()
    assert not (repository / "config.worktree").exists()


@pytest.mark.parametrize("workspace", ["subfolder"], indirect=True)
async def test_nothing_is_asked_or_opened_unless_a_repository_lies_outside(bash, user, main, workspace):
    (workspace / ".git").write_text(f"gitdir: {main.parent}/home")
    assert "Read-only file system" in await bash("touch ~/a", **WISH)
    (workspace / ".git").unlink()
    await bash("git init -q")
    assert await bash(COMMIT, **WISH) == "[No output.]"
    assert user.asked == []
