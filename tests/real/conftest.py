"""Real llama.cpp and Ollama on loopback, each serving SmolLM2 as the model `smol`.

What they need is installed once into $DSH_TEST_CACHE, else ~/.cache/dsh-tests. Delete that folder to start afresh.
"""

import fcntl
import hashlib
import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from dsh_base import Harness

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("DSH_TEST_CACHE") or "~/.cache/dsh-tests").expanduser().absolute()
VERSIONS = {"llama.cpp": "9222", "ollama": "0.24.0"}
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
MODEL_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
START_SECONDS = 120


def run(*command: object, env: dict[str, str] | None = None) -> None:
    done = subprocess.run(list(map(str, command)), env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        pytest.fail(f"{command[0]} exited with {done.returncode}:\n{done.stdout[-3000:]}", pytrace=False)


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """A folder that is built once. Another run waits for it, and what an interrupted run left is thrown away."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / name
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # A mark rather than a rename, because a conda environment cannot be moved.
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            (folder / ".complete").touch()
    return folder


def install(package: str, program: str) -> Path:
    version = VERSIONS[package]

    def build(folder: Path) -> None:
        if shutil.which("micromamba") is None:
            pytest.fail(f"These tests install {package} with micromamba, which is not on PATH.", pytrace=False)
        run("micromamba", "create", "-y", "-q", "-p", folder, "-c", "conda-forge", f"{package}={version}=cpu*")

    return cached(f"{package}-{version}", build) / "bin" / program


def download(folder: Path) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

    try:
        for name in MODEL_FILES:
            hf_hub_download(MODEL, name, local_dir=folder)
    except Exception as error:
        refusal = error if isinstance(error, HfHubHTTPError) else error.__cause__
        if isinstance(refusal, HfHubHTTPError) and (status := refusal.response.status_code) in (401, 403, 404):
            pytest.skip(f"NO REAL SERVER WAS TESTED: Hugging Face refused {MODEL} with HTTP {status}.")
        raise


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port: int, path: str) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


@contextmanager
def serving(command: list, port: int, health: str, log: Path, env: dict[str, str] | None = None) -> Iterator[str]:
    with log.open("wb") as output:
        # In a process group of its own, so that the model runners that it starts end with it.
        server = subprocess.Popen(
            list(map(str, command)), env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
    # By default SIGTERM would end pytest without running the `finally` below.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not answers(port, health):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-3000:]}", pytrace=False)
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        signal.signal(signal.SIGTERM, previous)


@pytest.fixture(scope="session")
def smol_gguf() -> Path:
    converter = HERE / "to_gguf.py"

    def build(folder: Path) -> None:
        download(folder / "source")
        run(sys.executable, converter, folder / "source", folder / "smol.gguf")
        shutil.rmtree(folder / "source")

    recipe = hashlib.sha256(MODEL.encode() + converter.read_bytes()).hexdigest()[:12]
    return cached(f"smol-{recipe}", build) / "smol.gguf"


@pytest.fixture(scope="session")
def llama_server(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """llama.cpp's base URL, without /v1. Its context is 2,048 tokens, and its default temperature is 0."""
    program = install("llama.cpp", "llama-server")  # First, so that a skip cannot hide its failure.
    model, port = request.getfixturevalue("smol_gguf"), free_port()
    command = [program, "-m", model, "--alias", "smol", "--chat-template-file", HERE / "tools.jinja"]
    command += ["--host", "127.0.0.1", "--port", port, "--offline", "--no-ui", "-c", 2048, "-np", 1, "--temp", 0]
    # Threads spin while they wait for each other, so on a busy machine one is faster than two.
    command += ["--threads", 1]
    with serving(command, port, "/health", tmp_path_factory.mktemp("llama") / "server.log") as url:
        yield url


@pytest.fixture(scope="session")
def ollama_server(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """Ollama's base URL. It has a home of its own, so the developer's models are not touched."""
    program = install("ollama", "ollama")
    model, port, home = request.getfixturevalue("smol_gguf"), free_port(), tmp_path_factory.mktemp("ollama")
    env = {"PATH": os.defpath, "HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(f'FROM "{model}"\nPARAMETER num_thread 1\n')
    with serving([program, "serve"], port, "/api/version", home / "server.log", env) as url:
        run(program, "create", "smol", "-f", home / "Modelfile", env=env)
        yield url
    shutil.rmtree(home / ".ollama")  # It holds a copy of the model.


@pytest.fixture(autouse=True)
def _isolated(dsh_home: Path) -> None:
    """Session fixtures are set up first, so downloads still see the developer's proxy."""


@dataclass
class WeatherTurn:
    """What happened in one turn with one tool."""

    cities: list[str] = field(default_factory=list)
    answer: str = ""
    steps: int = 0
    output_tokens: int = 0


@pytest.fixture
def weather_turn():
    """`await weather_turn(model, patches, **settings)` asks about Paris, where the tool says 23 degrees."""

    async def play(model: str, patches: list, **settings: object) -> WeatherTurn:
        turn = WeatherTurn()

        def get_weather(city: str) -> str:
            """Get the current weather in a city"""
            turn.cities.append(city)
            return f"It is 23 degrees and sunny in {city}."

        async with Harness(patches) as harness:
            agent = await harness.agent(
                model,
                tools=[get_weather],
                system="You are a helpful assistant.",
                temperature=0,
                max_tokens=80,
                **settings,
            )
            result = await agent.run("What is the weather in Paris?")
        turn.answer, turn.steps, turn.output_tokens = result.text, result.steps, result.usage.output_tokens
        return turn

    return play
