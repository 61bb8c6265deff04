"""Ordinary work needs no approval."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

COMMIT = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m x"


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "我的 project").mkdir()
    return tmp_path / "我的 project"


@pytest.fixture
def elsewhere():
    """In the part of /tmp that a command does not otherwise see."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


async def test_a_venv_tests_and_a_commit(bash, files):
    files({"test_a.py": "def test_a(tmp_path): (tmp_path / 'a').touch()"})
    assert "1 passed" in await bash(f"{sys.executable} -m pytest -q")
    assert await bash(f"{sys.executable} -m venv --without-pip .venv && .venv/bin/python -c 'print(1)'") == "1"
    assert await bash(f"git init -q -b main && git add test_a.py && {COMMIT} && git ls-files") == "test_a.py"


async def test_programs_that_need_a_cache_have_one(bash, monkeypatch, user_home):
    monkeypatch.setenv("UV_CACHE_DIR", str(user_home / "uv"))
    assert await bash('mkdir -p "$UV_CACHE_DIR" "$GOCACHE" "$npm_config_cache"') == "[No output.]"


async def test_a_linked_work_tree_sees_its_repository(bash, workspace, elsewhere):
    script = f"git init -q && {COMMIT} && git worktree add -q -b b '{workspace}'"
    subprocess.run(script, shell=True, cwd=elsewhere, check=True)
    assert await bash("touch a; git status --short; git log --format=%s") == "?? a\nx"


async def test_a_work_tree_elsewhere_is_not_taken_for_deleted(bash, workspace, elsewhere):
    subprocess.run(f"git init -q && {COMMIT} && git worktree add -q {elsewhere}", shell=True, cwd=workspace, check=True)
    assert await bash("git worktree prune -v") == "[No output.]"


async def test_naming_a_folder_as_a_work_tree_does_not_show_it(bash, elsewhere):
    (elsewhere / ".git").write_text("gitdir: other")
    await bash(f"git init -q && {COMMIT} && git worktree add -q w && echo {elsewhere}/.git > .git/worktrees/w/gitdir")
    assert await bash(f"test -e {elsewhere} || echo unseen") == "unseen"
