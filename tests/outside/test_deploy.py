"""The files in deploy/, as far as they can be run without a container engine."""

import json
import os
import re
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
import pytest
import yaml

from chart import ROOT
from postgres import create_database, postgres, psql
from processes import accepts, free_port, started
from programs import CACHE, conda_bin
from service import PATIENCE, binary

DEPLOY = ROOT / "deploy"
CONNECTOR = json.loads((DEPLOY / "debezium-postgres.json").read_text())
JARS = CACHE / "jars/current"


@pytest.fixture(scope="module")
def services(tmp_path_factory: pytest.TempPathFactory) -> Any:
    """As Compose itself reads them."""
    compose = conda_bin("compose", "docker-compose=5.5.1") / "docker-compose"
    command = [compose, "--file", DEPLOY / "compose.yaml", "config", "--format=json"]
    return json.loads(subprocess.check_output(command, env={"HOME": str(tmp_path_factory.mktemp("home"))}))["services"]


def mounts(service: Any) -> dict[str, Path]:
    """The files of this repository that a container sees, by their paths there."""
    return {item["target"]: Path(item["source"]) for item in service.get("volumes", []) if item["type"] == "bind"}


def test_the_stack_is_published_on_loopback_and_mounts_what_exists(services: Any) -> None:
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert [path for service in services.values() for path in mounts(service).values() if not path.exists()] == []
    build = services["driftline"]["build"]
    assert Path(build["context"], build["dockerfile"]) == DEPLOY / "Dockerfile"


def test_driftline_has_a_volume_wherever_it_writes(services: Any) -> None:
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    (home,) = re.findall(r"(?m)^WORKDIR (/var/.*)", dockerfile)
    (cache,) = re.findall(r"(?m)^ENV XDG_CACHE_HOME=(.*)", dockerfile)
    # A new volume takes its owner from the image's folder.
    (owned,) = re.findall(r"install --directory --owner driftline --group driftline (.*)", dockerfile)
    volumes = [item["target"] for item in services["driftline"]["volumes"] if item["type"] == "volume"]
    assert services["driftline"]["read_only"]
    assert volumes == owned.split() == [home, f"{cache}/driftline"]


def test_prometheus_and_grafana_find_their_files(services: Any, tmp_path: Path) -> None:
    for target, source in mounts(services["prometheus"]).items():
        (tmp_path / Path(target).name).write_bytes(source.read_bytes())
    checked = subprocess.check_output(["promtool", "check", "config", tmp_path / "prometheus.yml"], text=True)
    assert "1 rule files found" in checked

    files = mounts(services["grafana"])
    (provider,) = yaml.safe_load(files["/etc/grafana/provisioning/dashboards/driftline.yaml"].read_text())["providers"]
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (files[provider["options"]["path"]] / home.relative_to(provider["options"]["path"])).is_file()


def test_the_two_connectors_agree() -> None:
    connect, connector = yaml.safe_load_all((DEPLOY / "strimzi.yaml").read_text())
    assert connector["metadata"]["name"] == CONNECTOR["name"]
    assert {"connector.class": connector["spec"]["class"], **connector["spec"]["config"]} == CONNECTOR["config"]
    assert connector["metadata"]["labels"]["strimzi.io/cluster"] == connect["metadata"]["name"]
    (variable,) = connect["spec"]["template"]["connectContainer"]["env"]
    assert CONNECTOR["config"]["database.password"] == f"${{env:{variable['name']}}}"


def test_the_examples_name_the_versions_that_are_tested(services: Any) -> None:
    tested = dict(re.findall(r"<(\w+)\.version>(.*?)<", (ROOT / "tests/stack/pom.xml").read_text()))
    assert services["kafka"]["image"].endswith(f":{tested['kafka']}")
    assert services["connect"]["image"].endswith(f":{tested['debezium']}")
    assert f"version: {tested['debezium']}" in (DEPLOY / "strimzi.yaml").read_text()
    rust = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["rust-version"]
    assert f"FROM rust:{rust}-" in (DEPLOY / "Dockerfile").read_text()


class Stack:
    """The stack's servers as local processes, on Compose's settings with each address moved to loopback."""

    def __init__(self, services: Any, folder: Path, running: ExitStack) -> None:
        self.services, self.folder, self.running = services, folder, running
        self.ports = {name: free_port() for name in ("kafka:9092", "kafka:9093", "connect:8083", "0.0.0.0:7410")}
        self.http = running.enter_context(httpx2.Client(timeout=PATIENCE, trust_env=False))

    def local(self, text: str) -> str:
        for address, port in self.ports.items():
            text = text.replace(address, f"127.0.0.1:{port}")
        return text

    def environment(self, service: str) -> dict[str, str]:
        return {name: self.local(value) for name, value in self.services[service]["environment"].items()}

    def entrypoint(self, service: str, files: dict[str, Path] | None = None) -> list[str]:
        files = mounts(self.services[service]) | (files or {})
        return [self.local(str(files.get(word, word))) for word in self.services[service]["entrypoint"]]

    def java(self, main: str, *arguments: str) -> list[str]:
        assert JARS.is_dir(), "Kafka's jars are missing; tests/run installs them"
        flags = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={self.folder}"]
        return ["java", *flags, "-cp", f"{JARS}/kafka/*", main, *arguments]

    def properties(self, service: str, prefix: str, settings: dict[str, Any]) -> str:
        """Both images turn PREFIX_A_B into the property a.b."""
        variables = {name: value for name, value in self.environment(service).items() if name.startswith(prefix)}
        given = {name.removeprefix(prefix).lower().replace("_", "."): value for name, value in variables.items()}
        file = self.folder / f"{service}.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in (given | settings).items()))
        return str(file)

    def start_databases(self) -> str:
        """Gives the CRM's URL, as its owner."""
        server = self.running.enter_context(postgres())
        self.ports["crm:5432"] = self.ports["store:5432"] = urlsplit(server).port
        crm = create_database(server, self.environment("crm")["POSTGRES_DB"])
        for _, script in sorted(mounts(self.services["crm"]).items()):
            psql(crm, script.read_text())
        store = self.environment("store")
        psql(server, f"ALTER DATABASE {store['POSTGRES_DB']} OWNER TO {store['POSTGRES_USER']}")
        return crm

    def start_kafka(self) -> None:
        file = self.properties("kafka", "KAFKA_", {"log.dirs": self.folder / "kafka"})
        storage = self.java("kafka.tools.StorageTool", "format", "--cluster-id", "A" * 21 + "w", "--config", file)
        subprocess.run(storage, check=True)
        kafka = self.running.enter_context(started(self.java("kafka.Kafka", file), self.folder / "kafka.log"))
        kafka.wait_until("Kafka to listen", lambda: accepts(self.ports["kafka:9092"]))

    def start_connect(self) -> None:
        env = self.environment("connect")
        # The image takes these without the prefix, and supplies the rest.
        bare = ["BOOTSTRAP_SERVERS", "GROUP_ID", "CONFIG_STORAGE_TOPIC", "OFFSET_STORAGE_TOPIC", "STATUS_STORAGE_TOPIC"]
        settings = {name.lower().replace("_", "."): env[name] for name in bare} | {
            "listeners": self.local("http://connect:8083"),
            "plugin.path": JARS / "plugins",
            "plugin.discovery": "service_load",
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        }
        file = self.properties("connect", "CONNECT_", settings)
        command = self.java("org.apache.kafka.connect.cli.ConnectDistributed", file)
        connect = self.running.enter_context(started(command, self.folder / "connect.log", os.environ | env))
        health = self.local(self.services["connect"]["healthcheck"]["test"][-1])
        connect.wait_until("Kafka Connect to be healthy", lambda: self.http.get(health).is_success)

    def register_connector(self) -> None:
        config = dict(CONNECTOR["config"])
        address = self.local(f"{config['database.hostname']}:{config['database.port']}")
        config["database.hostname"], config["database.port"] = address.split(":")
        assert config["database.hostname"] == "127.0.0.1"
        file = self.folder / "connector.json"
        file.write_text(json.dumps({**CONNECTOR, "config": config}))
        command = self.entrypoint("register-connector", {"/connector.json": file})
        subprocess.run(command, env={"PATH": os.environ["PATH"]}, check=True)

    def driftline_environment(self) -> dict[str, str]:
        env = self.environment("driftline")
        (self.folder / "driftline").symlink_to(binary())
        config = mounts(self.services["driftline"])[env["DRIFTLINE_CONFIG"]]
        without_hub = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "XDG_CACHE_HOME": str(self.folder / "cache")}
        return env | {"DRIFTLINE_CONFIG": str(config), "PATH": f"{self.folder}:{os.defpath}", **without_hub}


@pytest.fixture
def stack(services: Any, tmp_path: Path) -> Iterator[Stack]:
    with ExitStack() as running:
        yield Stack(services, tmp_path, running)


def test_a_change_in_the_stacks_crm_reaches_driftline(stack: Stack) -> None:
    crm = stack.start_databases()
    stack.start_kafka()
    stack.start_connect()
    stack.register_connector()
    command, env, log = stack.entrypoint("driftline"), stack.driftline_environment(), stack.folder / "driftline.log"

    def get(path: str) -> Any:
        response = stack.http.get(f"http://{env['LISTEN']}{path}", headers={"Authorization": f"Bearer {key}"})
        assert response.is_success, response.text
        return response.json()

    def plan() -> tuple[str, str]:
        field = get("/v1/knowledge/customer/42")["fields"]["plan"]
        return field.get("value"), field.get("basis")

    with started(command, log, env) as driftline:
        driftline.wait_until("Driftline to listen", lambda: accepts(stack.ports["0.0.0.0:7410"]))
        key = (stack.folder / "first-key").read_text().strip()
        driftline.wait_until("the feed to vouch for the plan", lambda: plan() == ("Growth", "feed"))
        psql(crm, "UPDATE customers SET plan = 'Enterprise' WHERE id = 42")
        driftline.wait_until("the feed to vouch for the change", lambda: plan() == ("Enterprise", "feed"))

        doctor = [binary(), "doctor", "--connect", stack.local("http://connect:8083"), f"--timeout={PATIENCE}s"]
        examined = subprocess.run(doctor, env=env, capture_output=True, text=True)
        assert examined.returncode == 0, examined.stdout + examined.stderr

    # A second `up` finds the connector and the key in place.
    stack.register_connector()
    with started(command, log, env) as driftline:
        driftline.wait_until("the same key to work", lambda: plan()[0] == "Enterprise")
    assert (stack.folder / "first-key").read_text().strip() == key
