"""A Driftline process, driven only through its command line and HTTP."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx2

# Seconds. Only a failure uses it up.
PATIENCE = 90

T = TypeVar("T")


def binary() -> str:
    found = shutil.which(os.environ.get("DRIFTLINE_BIN", ""))
    if not found:
        raise RuntimeError("set DRIFTLINE_BIN to the path of the driftline binary")
    return os.path.abspath(found)


def eventually(what: str, attempt: Callable[[], T | None], pause: float = 0.05) -> T:
    """The first true result of `attempt`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
    return result


@dataclass
class Service:
    url: str
    folder: Path
    process: subprocess.Popen[bytes]
    http: httpx2.Client

    def get(self, path: str, **parameters: Any) -> Any:
        return _success(self.http.get(path, params=parameters))

    def post(self, path: str, body: Any) -> Any:
        return _success(self.http.post(path, json=body))

    def cli(self, *arguments: str) -> str:
        """The output of a command that is run with this service's configuration."""
        done = subprocess.run(
            [binary(), *arguments], cwd=self.folder, env=_environment(), capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def require_keys(self) -> str:
        """Makes an admin key, which `http` sends from now on, and waits until requests need a key."""
        key = self.cli("keys", "create", "--name", "admin", "--scopes", "admin")
        eventually("keys to be required", lambda: self.http.get("/v1/status").status_code == 401)
        self.http.headers["Authorization"] = f"Bearer {key}"
        return key

    def key(self, name: str, scopes: str, *options: str) -> str:
        """A new key that the service already accepts."""
        key = self.cli("keys", "create", "--name", name, "--scopes", scopes, *options)
        headers = {"Authorization": f"Bearer {key}"}
        eventually("the key to be accepted", lambda: self.http.get("/v1/status", headers=headers).is_success)
        return key

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def serve(folder: Path, config: str = "", env: Mapping[str, str] | None = None) -> Iterator[Service]:
    """Runs `driftline serve` in `folder` on a free loopback port. `config` is everything but `[server]`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "driftline.toml").write_text(f'server.listen = "127.0.0.1:0"\n{config}')
    log = folder / "log"
    with log.open("wb") as sink:
        process = subprocess.Popen(
            [binary(), "serve"], cwd=folder, env={**_environment(), **(env or {})}, stdout=sink, stderr=sink
        )
    try:
        url = "http://" + eventually("Driftline to listen", lambda: _address(process, log))
        with httpx2.Client(base_url=url, timeout=PATIENCE, trust_env=False) as http:
            eventually("Driftline to be ready", lambda: http.get("/readyz").is_success)
            yield Service(url, folder, process, http)
    finally:
        process.kill()
        process.wait()


def _address(process: subprocess.Popen[bytes], log: Path) -> str | None:
    assert process.poll() is None, f"Driftline exited:\n{log.read_text()}"
    # The last piece may be half a line.
    for line in log.read_text().split("\n")[:-1]:
        if '"listening"' in line:
            event = json.loads(line)
            return event.get("fields", event)["address"]
    return None


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(("DRIFTLINE_", "OTEL_"))}


def _success(response: httpx2.Response) -> Any:
    assert response.is_success, f"{response.status_code} from {response.url}: {response.text}"
    return response.json()
