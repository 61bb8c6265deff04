"""Run the examples of a Markdown page.

A fenced block whose first line is a comment with a path, such as `# demo.py`, is that file. In a `console` block each
line that starts with `$ ` is a command, and the lines after it are all that it prints, where `...` stands for any text.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Page:
    def __init__(self, path, folder):
        self.path, self.folder = ROOT / path, folder
        self.text = self.path.read_text()

    def blocks(self, language):
        return [block for kind, block in BLOCK.findall(self.text) if kind == language]

    def unpack(self):
        """Write every file on the page."""
        for _, block in BLOCK.findall(self.text):
            self._write(block)
        return self

    def play(self, **env):
        """Go down the page as a reader would, writing each file and running each command. Returns the commands."""
        commands = []
        for language, block in BLOCK.findall(self.text):
            self._write(block)
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block * (language == "console"), re.M):
                done = self._start(["bash", "-c", command], env, subprocess.STDOUT)
                pattern = ".*".join(map(re.escape, re.split(r"^ *\.\.\.\n|\.\.\.", shown, flags=re.M)))
                assert re.fullmatch(pattern, done.stdout, re.DOTALL), f"$ {command}\n{done.stdout}\nis not\n{shown}"
                assert shown or done.returncode == 0, f"$ {command}\nexited with {done.returncode}"
                commands.append(command)
        return commands

    def run(self, *command, **env):
        """The standard output of a command that must succeed."""
        done = self._start(command, env, subprocess.PIPE)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _start(self, command, env, stderr):
        env = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONUNBUFFERED": "1", **env}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        return subprocess.run(command, cwd=self.folder, env=env, text=True, timeout=300, **pipes)

    def _write(self, block):
        if named := re.match(r"(?:#|//) (\S*\.\w+)\n", block):
            path = self.folder / named[1].replace("~/.dsh-py", os.environ["DSH_HOME"])
            assert path.is_relative_to(self.folder) or path.is_relative_to(os.environ["DSH_HOME"]), path
            path.parent.mkdir(parents=True, exist_ok=True)
            # The comment stays where it can, so that line numbers are as the reader counts them.
            path.write_text(block if path.suffix in (".py", ".yml", ".toml") else block[named.end() :])


@pytest.fixture
def open_page(dsh_home, tmp_path):
    """`open_page("docs/models.md")`: a `Page` that works in an empty folder, and whose ~/.dsh-py is the test's home."""
    return lambda path: Page(path, tmp_path)
