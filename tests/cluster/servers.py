"""Real PostgreSQL and Temporal on loopback, installed with micromamba into a folder that is then thrown away."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

PACKAGES = ["postgresql=18", "temporalio-cli=1.7"]
# PostgreSQL refuses to run as root.
ACCOUNT = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"


class Server:
    def __init__(self, log, command, probe, stop, **options):
        self._log, self._command, self._probe, self._stop, self._options = log, command, probe, stop, options

    def start(self):
        with self._log.open("ab") as log:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(list(map(str, self._command)), **pipes, **self._options)

        def answers():
            assert self.process.poll() is None, self._log.read_text()[-3000:]
            return subprocess.run(list(map(str, self._probe)), capture_output=True).returncode == 0

        until(answers, self._command[0].name)

    def stop(self):
        self.process.send_signal(self._stop)
        self.process.wait()


class Servers:
    def __init__(self, folder):
        programs, data, port, frontend = folder / "programs" / "bin", folder / "data", free_port(), free_port()
        assert shutil.which("micromamba"), "These tests install their servers with micromamba, which is not on PATH."
        run("micromamba", "create", "-y", "-q", "-p", programs.parent, "-c", "conda-forge", *PACKAGES)
        data.mkdir()
        if ACCOUNT:
            os.chown(data, ACCOUNT["user"], ACCOUNT["group"])
        account = {"cwd": folder, **ACCOUNT}
        run(programs / "initdb", "-D", data, "-U", "dsh", "-A", "trust", "-E", "UTF8", "--no-locale", "-N", **account)
        self.url, self.address, self._databases = f"postgresql://dsh@127.0.0.1:{port}", f"127.0.0.1:{frontend}", 0
        self.postgres = Server(
            folder / "postgres.log",
            [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""],
            [programs / "pg_isready", "-d", f"{self.url}/postgres"],
            signal.SIGQUIT,  # At once, so that the next start has to recover as after a crash.
            **account,
        )
        options = ["--headless", "--ip", "127.0.0.1", "--port", frontend, "--db-filename", folder / "temporal.db"]
        options += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]
        self.temporal = Server(
            folder / "temporal.log",
            [programs / "temporal", "server", "start-dev", *options],
            [programs / "temporal", "task-queue", "describe", "--task-queue", "probe", "--address", self.address],
            signal.SIGKILL,
            env={"HOME": str(folder)},
        )

    def database(self, options=""):
        """The URL of a new, empty one."""
        self._databases += 1
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE d{self._databases} {options}")
        return f"{self.url}/d{self._databases}"


@contextmanager
def serving():
    with tempfile.TemporaryDirectory(prefix="dsh-cluster-") as folder, ExitStack() as stack:
        os.chmod(folder, 0o755)
        # By default SIGTERM would end this process without stopping them.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        servers = Servers(Path(folder))
        for server in (servers.postgres, servers.temporal):
            stack.callback(lambda server=server: hasattr(server, "process") and server.stop())
            server.start()
        yield servers
