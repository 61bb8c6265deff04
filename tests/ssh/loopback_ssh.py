"""A pytest plugin: a real OpenSSH server on loopback, with keys and config of its own, as the workspace's machine."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import time

import pytest
from dsh_ssh.link import Link


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


class Sshd:
    def __init__(self, folder):
        program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "These tests need OpenSSH's server: apt install openssh-server"
        self.folder = folder
        self.host_key = make_key(folder / "host")
        make_key(folder / "client")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/client.pub\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"PermitUserRC no\nAcceptEnv *\nSetEnv HOME={folder} ZDOTDIR={folder}\n"
            f'ForceCommand . {folder}/environment; eval "exec $SSH_ORIGINAL_COMMAND"\n'
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # The empty folder into which it drops root's rights.
        self.process = subprocess.Popen([program, "-D", "-f", folder / "sshd_config", "-E", folder / "log"])
        while not (folder / "log").exists() or "Server listening" not in (folder / "log").read_text():
            assert self.process.poll() is None, (folder / "log").read_text()
            time.sleep(0.02)

    def admit(self, home, **config):
        """Make it `Host box` for the user of that home, and return the patches that move a workspace there."""
        (home / ".ssh").mkdir(exist_ok=True)
        (home / ".ssh/known_hosts").write_text(f"[127.0.0.1]:{self.port} {self.host_key}")
        (home / ".ssh/config").write_text(
            f"Host box\n  HostName 127.0.0.1\n  Port {self.port}\n  User {getpass.getuser()}\n"
            f"  IdentityFile {self.folder}/client\n  IdentityAgent none\n"
        )
        self.export(HOME=str(home), PATH=os.environ["PATH"], SHELL="/bin/false")
        row = {"id": "ssh", "name": "dsh-ssh", "config": {"host": "box", **config}}
        return [{"id": "fs", "disabled": True}, {"id": "subprocess", "disabled": True}, {"insert": [row]}]

    def export(self, **variables):
        """For later logins."""
        with (self.folder / "environment").open("a") as file:
            file.writelines(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture(scope="session")
def running_sshd(tmp_path_factory):
    server = Sshd(tmp_path_factory.mktemp("sshd"))
    yield server
    server.stop()


@pytest.fixture
def sshd(running_sshd):
    (running_sshd.folder / "environment").write_text("")
    return running_sshd


@pytest.fixture
def other_world(sshd, user_home, monkeypatch):
    """What a test sets in the environment is set on the host too, which takes a new login."""
    config = sshd.folder / ".ssh/config"  # These tests expect an empty home.
    patches, setenv = sshd.admit(sshd.folder, config_file=str(config)), monkeypatch.setenv
    config.write_text(f"{config.read_text()}  UserKnownHostsFile {config.parent}/known_hosts\n")
    sshd.export(HOME=str(user_home))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    links, greet = [], Link.greet
    monkeypatch.setattr(Link, "greet", lambda link: links.append(link) or greet(link))

    def set_on_both(name, value):
        setenv(name, value)
        sshd.export(**{name: value})
        for link in links:
            link.drop()

    monkeypatch.setenv = set_on_both
    return patches
