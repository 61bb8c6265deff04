"""Where an agent's world ends: what is secret, and what would later run with the user's rights."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from posixpath import dirname, join

from .fs import Disk

SECRETS_IN_HOME = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".oci", ".password-store", ".vault-token", ".s3cfg"),
    *(".dsh", ".dsh-py", ".claude", ".claude.json", ".codex", ".gemini", ".cache/huggingface/token"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".git-credentials", ".terraform.d", ".gem/credentials"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".m2/settings.xml", ".gradle/gradle.properties"),
    *(f".config/{name}" for name in ("gcloud", "gh", "glab-cli", "git/credentials", "op", "rclone", "sops", "fish")),
    *(".mozilla", ".config/google-chrome", ".config/chromium", ".local/share/keyrings", "Library/Keychains"),
    # People export their keys in these, and type them there.
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".env"),
    *(".bash_history", ".zsh_history", ".python_history", ".psql_history", ".local/share/fish"),
)
SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets", "/run/credentials", "/run/user")
STARTUP_IN_HOME = (
    *(".config", ".local", ".gitconfig", ".bash_aliases", ".bash_logout", ".zlogout", ".xprofile", ".xsessionrc"),
    *(".vimrc", ".vim", ".emacs", ".emacs.d", ".tmux.conf", "bin"),
)

_ENV_FILE = re.compile(r"\.env(rc|\.(?!(.*\.)?(example|sample|template|dist)$).+)?", re.IGNORECASE | re.DOTALL)


def is_env_file(path: str) -> bool:
    return _ENV_FILE.fullmatch(path, path.rfind("/") + 1) is not None


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def within_any(path: str, folders: Iterable[str]) -> bool:
    """Case is ignored, because some file systems ignore it."""
    lower = path.lower()
    return any(within(lower, folder.lower()) for folder in folders)


def lineage(path: str, top: str = "/") -> list[str]:
    """From `top` down to `path`; nothing if it is not within."""
    if not within(path, top):
        return []
    return list(accumulate(filter(None, path[len(top) :].split("/")), join, initial=top))


@dataclass(frozen=True, slots=True)
class Boundary:
    """All paths but those in `guarded` are real."""

    root: str
    home: str
    secrets: tuple[str, ...]
    env_files: tuple[str, ...]
    """Those `secrets` that are there only for being a `.env`: dsh's own, and those above the workspace."""
    guarded: tuple[str, ...]
    """What must not change, nor come into being, by way of the workspace."""

    @classmethod
    def draw(
        cls, disk: Disk, root: str, own_secrets: Iterable[str], own_files: Iterable[str], own_env: Sequence[str] = ()
    ) -> "Boundary":
        """`own_*` are dsh's paths. On another machine they most likely name nothing, which does no harm."""
        home = disk.resolve("~", "/")
        present: set[str] = set()
        with suppress(OSError):
            present = {entry.name for entry in disk.entries(home)}

        def real(path: str) -> str:
            if within(path, home) and path[len(home) :].lstrip("/").partition("/")[0] not in present:
                return path  # Spares a remote host most of the questions.
            try:
                return disk.resolve(path, "/")
            except OSError:
                return path

        named = [*own_secrets, *SYSTEM_SECRETS, *(join(home, name) for name in SECRETS_IN_HOME)]
        secrets = dict.fromkeys(map(real, named))
        envs = dict.fromkeys(map(real, [*own_env, *(join(folder, ".env") for folder in lineage(dirname(root)))]))
        env_files = tuple(path for path in envs if path not in secrets and disk.kind(path) == "file")
        startup = {*STARTUP_IN_HOME, *(name for name in present if name.startswith(".") and name != ".git")}
        candidates = [
            *named,
            *own_env,
            *own_files,
            *(join(home, n) for n in (startup if within(home, root) else STARTUP_IN_HOME)),
        ]
        inside = (p for p in candidates if within(p, root) or within(real(p), root))
        # A folder that the user chose as the workspace is there to be changed, even if it is ~/.config.
        return cls(root, home, (*secrets, *env_files), env_files, tuple(p for p in inside if real(p) != root))

    def hides(self, path: str) -> bool:
        """Whether a real path is secret, or lies in a folder that is."""
        return is_env_file(path) or within(path, "/proc") or within_any(path, self.secrets)

    def show(self, path: str) -> str:
        """As a model would write it."""
        return (path[len(self.root) :].lstrip("/") or ".") if within(path, self.root) else path
