"""The real server, and a proxy that spoils chosen answers on their way back from it."""

import json
import os
import re
import sqlite3
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal

import httpx

FIXTURES = Path(__file__).parents[2] / "fixtures"
PATIENCE = 90


@contextmanager
def running(folder: Path, arguments: list[str], url_pattern: str) -> Iterator[str]:
    """Runs the binary, and gives the first group of the pattern once it is in the output."""
    log = folder / "log"
    environment = {"FOLDER": str(folder), "TMPDIR": str(folder), "DRIFTLINE_LOG_FORMAT": "json"}
    command = [os.environ["DRIFTLINE_BIN"], *arguments]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, env=environment) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (found := re.search(url_pattern, log.read_text())):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.02)
            yield f"http://{found[1]}"
        finally:
            process.kill()


def demo(folder: Path) -> AbstractContextManager[str]:
    return running(folder, ["demo", "--port", "0"], r"curl 'http://([\d.:]+)/")


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


@dataclass
class Server:
    url: str
    folder: Path

    def sql(self, statement: str, *values: object) -> int | None:
        with closing(sqlite3.connect(self.folder / "crm.db")) as crm, crm:
            return crm.execute(statement, values).lastrowid

    def new_customer(self) -> str:
        return f"customer:{self.sql('INSERT INTO customers (plan) VALUES (?)', 'Growth')}"

    def set_plan(self, customer: str, plan: str) -> None:
        self.sql("UPDATE customers SET plan = ? WHERE id = ?", plan, int(customer.partition(":")[2]))


@contextmanager
def serving(folder: Path, more_config: str = "") -> Iterator[Server]:
    config = folder / "driftline.toml"
    config.write_text((FIXTURES / "driftline.toml").read_text() + more_config)
    with closing(sqlite3.connect(folder / "crm.db")) as crm:
        crm.executescript((FIXTURES / "crm.sql").read_text(encoding="utf-8"))
    with running(folder, ["serve", "--config", str(config)], r'"address":"([\d.:]+)"') as url:
        yield Server(url, folder)


@dataclass
class Canned:
    """An answer that the proxy gives without asking the server."""

    status: int
    code: str | None = None
    retry_after: str | None = None


@dataclass
class FailedItem:
    """The server's answer to a batch, with a failure in place of its last result."""

    status: int
    code: str


@dataclass
class Proxy:
    """Takes one step of `script` for each request, and then passes everything on."""

    upstream: str
    url: str = ""
    script: list[Canned | FailedItem | Literal["drop"]] = field(default_factory=list)
    keys: list[str | None] = field(default_factory=list)
    afters: list[str | None] = field(default_factory=list)


@contextmanager
def proxying(upstream: str) -> Iterator[Proxy]:
    proxy = Proxy(upstream)

    class Handler(BaseHTTPRequestHandler):
        def relay(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            key = self.headers["Idempotency-Key"]
            terms = json.loads(body) if body else dict(httpx.URL(self.path).params)
            proxy.keys.append(key)
            proxy.afters.append(terms.get("lookups", [terms])[0].get("after"))
            step = proxy.script.pop(0) if proxy.script else None
            if isinstance(step, Canned):
                problem = json.dumps({"status": step.status, "code": step.code, "detail": "from the proxy"})
                return self.answer(step.status, problem.encode() if step.code else b"<html>", step.retry_after)
            headers = {"Idempotency-Key": key} if key else {}
            response = http.request(self.command, proxy.upstream + self.path, content=body, headers=headers)
            if isinstance(step, FailedItem):
                failed = {"error": {"status": step.status, "code": step.code, "detail": "from the proxy"}}
                self.answer(200, json.dumps({"results": [*response.json()["results"][:-1], failed]}).encode())
            elif step != "drop":
                self.answer(response.status_code, response.content)

        def answer(self, status: int, body: bytes, retry_after: str | None = None) -> None:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

        do_GET = do_POST = relay

    with httpx.Client() as http, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        proxy.url = f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield proxy
        finally:
            listener.shutdown()
