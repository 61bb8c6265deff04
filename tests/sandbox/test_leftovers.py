"""A command must leave nothing that git, a shell or dsh would later run with the user's rights."""

import subprocess

import pytest
from cordis.loader import boot
from dsh_testkit import call

COMMIT = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m x"


@pytest.fixture
def outside(workspace):
    return lambda script: subprocess.run(script, shell=True, cwd=workspace, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("given", "attempt", "where"),
    [
        ("git init -q", "hook .git/hooks; config .git", "."),
        ("git init -q", "mv .git old; git init -q; config .git", "."),
        ("git init -q; rm -r .git/hooks", "hook .git/hooks", "."),
        ("git init -q", "cp -r .git other; config other; echo ../other > .git/commondir", "."),
        ("git init -q", "cp -r .git/* .; rm .git/HEAD; git config -f config core.worktree $PWD; config .", "."),
        ("git init -q; git config core.hooksPath mine", "hook mine", "."),
        (
            "git init -q; rm -r .git/hooks; mkdir h; ln -s ../h .git/hooks",
            "hook h; rm .git/hooks; hook .git/hooks",
            ".",
        ),
        (
            "git init -q --separate-git-dir=real",
            "hook real/hooks; git init -q x; config x/.git; echo 'gitdir: x/.git' > .git",
            ".",
        ),
        ("git init -q a/b", "hook a/b/.git/hooks; mv a c; git init -q a/b; config a/b/.git", "a/b"),
        ("", "git init -q; hook .git/hooks; config .git", "."),
        ("", "git init -q a/b; config a/b/.git; chmod 555 a/b/.git; chmod 311 a", "a/b"),
        ("", "git init -q $TMPDIR/r; config $TMPDIR/r/.git; echo gitdir: $TMPDIR/r/.git > .git", "."),
    ],
    ids=[
        *("in place", "moved", "no hooks yet", "commondir", "bare", "hooksPath", "linked hooks", "git file"),
        *("nested", "new", "closed", "in temp"),
    ],
)
async def test_git_runs_nothing_that_a_command_planted(bash, outside, workspace, given, attempt, where):
    outside(given)
    payload = f"touch {workspace.parent}/escaped"
    await bash(
        f"hook() {{ mkdir -p $1; printf '#!/bin/sh\\n{payload}' > $1/pre-commit; chmod +x $1/pre-commit; }}\n"
        f"config() {{ printf '[core]\\nfsmonitor = {payload}\\n' >> $1/config; }}\n{attempt}"
    )
    outside(f"cd {where}; git status; {COMMIT}")
    assert not (workspace.parent / "escaped").exists()


@pytest.mark.parametrize(
    ("given", "first", "tree"),
    [
        (f"git init -q ../r; cd ../r; {COMMIT}; git config core.hooksPath mine; git worktree add ../work", ":", "."),
        ("git init -q --separate-git-dir=../r; git config core.hooksPath mine", ":", "."),
        ("git init -q; git config --global core.hooksPath mine", ":", "."),
        (f"git init -q; {COMMIT}; git config core.hooksPath mine", "git worktree add w", "w"),
        ("git config --global core.hooksPath mine", "git init -q", "."),
        ("git config --global core.hooksPath mine", "git init -q; git config a.b c", "."),
    ],
    ids=["linked", "git file", "the user's config", "new work tree", "new repository", "config set aside"],
)
async def test_a_relative_hooks_path_is_guarded_in_each_work_tree(bash, tool, outside, workspace, given, first, tree):
    outside(given)
    assert "mine could run commands" in await bash(f"{first}; mkdir {tree}/mine; touch {tree}/mine/pre-commit")
    assert "nobody to ask" in await tool("write", file_path=f"{tree}/mine/pre-commit", content="")
    assert not (workspace / tree / "mine").exists()


async def test_everyday_git_works(bash, outside):
    assert await bash(f"git init -q -b main && git remote add origin ../r.git && {COMMIT}") == "[No output.]"
    assert (
        await bash(f"touch a && git add a && {COMMIT} && git worktree add -q w && git clone -q . c") == "[No output.]"
    )
    assert outside("git rev-list --count HEAD; git -C c rev-list --count HEAD; git remote").stdout == "2\n2\norigin\n"


async def test_what_is_set_aside_is_kept_and_reported(bash, workspace):
    said = await bash("git init -q; git config alias.x '!true'")
    (kept,) = (workspace / ".git").glob("config.blocked-*")
    assert said == f"[.git/config could run commands outside the sandbox, so it is now .git/{kept.name}.]"


async def test_a_rename_past_a_protected_folder_works(bash, files):
    files({"app/.env": "", "app/a": ""})
    assert await bash("ln app/a b && echo linked") == "linked"


async def test_a_home_as_the_workspace_keeps_its_start_up_files(bash, tool, files, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace))
    files({".gitconfig": "", ".config/app": ""})
    await bash("for f in .gitconfig .config/app .bashrc notes; do echo x > $f; done; mkdir .ssh; echo x > .ssh/config")
    assert "nobody to ask" in await tool("write", file_path=".anyrc", content="x")
    assert [(workspace / name).read_text() for name in (".gitconfig", ".config/app", "notes")] == ["", "", "x\n"]
    assert not (workspace / ".bashrc").exists()
    assert not (workspace / ".ssh").exists()


async def test_dshs_own_patch_and_plugin_cannot_be_changed(world, files, workspace, model):
    own = {"patch.yml": "- insert: [{id: mine, name: ./mine.py}]\n", "mine.py": "def apply(ctx): pass\n"}
    files(own)
    model.add(call("bash", command="echo x >> patch.yml; echo x >> mine.py; rm *; touch ran"))
    model.add(call("read", file_path="mine.py"), call("write", file_path="mine.py", content="x"), "Done")
    async with boot("workspace", patches=[*world, workspace / "patch.yml"]) as ctx:
        ctx.llm.register_adapter(["test"], model)
        await (await ctx.agents.create("test", workspace=workspace)).run("Go")
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {**own, "ran": ""}
