"""mem0's own clients, unmodified, and a framework's adapter, with nothing changed but the host."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import crm
from programs import CACHE
from service import PATIENCE, Service, serve

APPS = Path(__file__).parent / "mem0_apps"
WARNED = (
    "We are on the Growth plan. "
    '[Warning: stale; customer:42 plan was "Growth", now "Enterprise". Check before relying on this.]'
)


def installed(pins: str, install: Callable[[Path], None]) -> Path:
    folder = CACHE / f"mem0-{hashlib.sha256((APPS / pins).read_bytes()).hexdigest()[:16]}"
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install(folder)
        (folder / "complete").touch()
    return folder


def install_for_python(folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "--no-compile", "-r", APPS / "requirements.txt"], check=True)


def install_for_node(folder: Path) -> None:
    for name in ("package.json", "package-lock.json", ".npmrc"):
        shutil.copy(APPS / name, folder)
    subprocess.run(["npm", "ci", "--loglevel=error"], cwd=folder, check=True)


def command(app: str) -> list[str | Path]:
    if app.endswith(".py"):
        return [installed("requirements.txt", install_for_python) / "bin/python", APPS / app]
    # Node looks for packages beside the script.
    return ["node", shutil.copy(APPS / app, installed("package-lock.json", install_for_node))]


@pytest.fixture
def service(tmp_path: Path) -> Iterator[Service]:
    crm.create(tmp_path)
    with serve(tmp_path, f'memory.user_entity = "customer"\n{crm.CONFIG}') as running:
        running.require_keys()
        yield running


@pytest.mark.parametrize("app", ["with_python.py", "with_node.mjs", "with_llama_index.py"])
def test_a_note_with_only_a_user_id_is_warned_of_after_the_crm_changes(service: Service, app: str) -> None:
    arguments = [*command(app), f"{service.url}/mem0", service.key("app", "read,write")]
    environment = {**os.environ, "MEM0_TELEMETRY": "false", "MEM0_DIR": str(service.folder / "mem0")}
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments, env=environment, stdin=pipe, stdout=pipe, text=True) as running:
        assert running.stdout
        assert running.stdout.readline() == "ready\n"
        crm.change_plan(service, 42, "Enterprise")
        output, _ = running.communicate("\n", timeout=PATIENCE)
    assert running.returncode == 0
    assert WARNED in output
