"""Installs the chart on a real API server. The tests stand in for the job controller and the kubelet."""

import base64
import copy
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path
from typing import Any

import httpx2
import pytest

from chart import CHART, ROOT, TOKEN_SIDECAR, VERSIONS, Helm, HelmError, example_config, output
from cluster import Cluster, Namespace, cluster
from loopback import listen
from postgres import create_database, postgres, psql
from processes import Server, free_port, started
from service import PATIENCE, binary, eventually

ROLES = ["driftline-api", "driftline-ingest"]
EVERYTHING = {
    "image": {"repository": "registry.example.com/driftline", "tag": "1.0", "pullSecrets": ["registry"]},
    "mountedSecrets": ["kafka.ca", "store-ca"],
    "env": {"DRIFTLINE_LOG": "info"},
    "api": {"replicas": 3, "autoscaling": {"enabled": False}},
    "config": '[embeddings]\nmodel = "/models/minilm"',
    "allowedOrigins": ["https://app.example.com"],
    "pods": {
        "annotations": {"team": "crm"},
        "nodeSelector": {"pool": "1"},
        "tolerations": [{"operator": "Exists"}],
        **TOKEN_SIDECAR,
    },
    "ingress": {
        "enabled": True,
        "className": "traefik",
        "host": "driftline.example.com",
        "tlsSecret": "certificate",
        "controllerNamespace": "traefik",
    },
    "networkPolicy": {"egress": [{"to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}], "ports": [{"port": 5432}]}]},
    "monitoring": {"labels": {"release": "prometheus"}},
}
# Each setting that needs a secret, a volume or a network rule. Nothing listens at $ABSENT.
WITH_SERVICES = """
[embeddings]
model = "sentence-transformers/all-MiniLM-L6-v2"

[extraction]
url = "${EXTRACTION_URL}"
model = "stand-in"
token = "${EXTRACTION_TOKEN}"

[sources.crm]
format = "debezium"
connect_url = "http://driftline:${CONNECT_PASSWORD}@${ABSENT}"
kafka.brokers = "${ABSENT}"
kafka.topics = ["crm"]
kafka.token_file = "/var/run/kafka/token"
kafka.properties = { "security.protocol" = "SASL_SSL", "sasl.mechanism" = "OAUTHBEARER" }

[sources.billing]
format = "debezium"
kafka.brokers = "${ABSENT}"
kafka.topics = ["billing"]

[sources.billing.kafka.properties]
"security.protocol" = "SASL_SSL"
"sasl.mechanism" = "OAUTHBEARER"
"sasl.oauthbearer.token.endpoint.url" = "http://${ABSENT}/token"
"sasl.oauthbearer.client.id" = "driftline"
"sasl.oauthbearer.client.secret" = "${KAFKA_SECRET}"
"""


class Container:
    """A pod's container as a local process, with what the API server holds for it. Its address and paths differ."""

    def __init__(self, namespace: Namespace, template: Any, parent: Path) -> None:
        admitted = namespace.submit_pod(template)
        assert admitted.status_code == 201, admitted.text
        pod = admitted.json()["spec"]
        (self.spec,) = pod["containers"]
        self.folder, self.port = Path(tempfile.mkdtemp(dir=parent)), free_port()

        self.env = {}
        for source in self.spec["envFrom"]:
            secret = namespace.all("secrets")[source["secretRef"]["name"]]
            self.env |= {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}
        self.env |= {item["name"]: item["value"].replace("$$", "$") for item in self.spec["env"]}

        files = {}
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in self.spec["volumeMounts"]:
            if reference := volumes[mount["name"]].get("configMap"):
                data = namespace.all("configmaps")[reference["name"]]["data"]
                files |= {f"{mount['mountPath']}/{name}": text for name, text in data.items()}
        # Only an emptyDir can be written, so with none at the cache's place that is under a file.
        cache = f"{self.env['XDG_CACHE_HOME']}/driftline"
        mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in self.spec["volumeMounts"]}
        self.env["XDG_CACHE_HOME"] = str(self.folder / ("cache" if "emptyDir" in mounted.get(cache, {}) else "config"))

        config = files[self.env["DRIFTLINE_CONFIG"]]
        ((listen, self.pod_port),) = re.findall(r'"(0\.0\.0\.0:(\d+))"', config)
        (self.folder / "config").write_text(config.replace(listen, f"127.0.0.1:{self.port}"))
        self.env["DRIFTLINE_CONFIG"] = str(self.folder / "config")

        assert self.spec["command"] == ["driftline"]
        self.command = [binary(), *self.spec["args"]]

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Its own command, or as `kubectl exec` would run other arguments."""
        command = [binary(), *arguments] if arguments else self.command
        return subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE)

    def get(self, path: str, key: str | None = None) -> httpx2.Response:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx2.get(f"http://127.0.0.1:{self.port}{path}", headers=headers, timeout=PATIENCE, trust_env=False)

    def post(self, path: str, key: str, body: Any, **headers: str) -> httpx2.Response:
        headers |= {"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"}
        url = f"http://127.0.0.1:{self.port}{path}"
        return httpx2.post(url, json=body, headers=headers, timeout=PATIENCE, trust_env=False)

    def passes(self, probe: str) -> bool:
        request = self.spec[f"{probe}Probe"]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.spec["ports"]}
        assert ports[request["port"]] == int(self.pod_port)
        return self.get(request["path"]).is_success

    @contextmanager
    def serving(self) -> Iterator[Server]:
        with started(self.command, self.folder / "log", self.env) as server:
            server.wait_until("the startup probe to pass", lambda: self.passes("startup"))
            yield server


@dataclass
class Release:
    namespace: Namespace
    helm: Helm
    job_log: str = ""
    jobs_seen: set[str] = field(default_factory=set)

    def apply(self, verb: str, values: Any = None) -> str:
        """`helm install` or `helm upgrade`, with the migration run for real. Gives what Helm printed."""
        options = ["--namespace", self.namespace.name, f"--timeout={PATIENCE}s"]
        with self.helm.start(verb, "driftline", CHART, *options, values=values) as helm:

            def new_job() -> Any:
                assert helm.poll() is None, output(helm)
                jobs = self.namespace.all("jobs").values()
                return next((job for job in jobs if job["metadata"]["uid"] not in self.jobs_seen), None)

            job = eventually("the migration job", new_job)
            self.jobs_seen.add(job["metadata"]["uid"])
            done = Container(self.namespace, job["spec"]["template"], self.helm.home).run()
            self.job_log = done.stderr
            self.namespace.end_job(job, succeeded=done.returncode == 0)
            return output(helm)

    def templates(self) -> dict[str, Any]:
        return {name: item["spec"]["template"] for name, item in self.namespace.all("deployments").items()}

    def container(self, deployment: str) -> Container:
        return Container(self.namespace, self.templates()[deployment], self.helm.home)


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="module")
def crm() -> Iterator[str]:
    with postgres() as url:
        psql(url, (ROOT / "deploy/compose/crm.sql").read_text() + (ROOT / "deploy/heartbeat.sql").read_text())
        yield url


def prepare(
    kubernetes: Cluster, crm: str, home: Path, version: str = VERSIONS[-1], store: str = "", **secrets: str
) -> Release:
    namespace = kubernetes.restricted_namespace()
    # No broker is there: probes must not depend on the feed.
    variables = {"CRM_URL": crm, "KAFKA_BROKERS": f"127.0.0.1:{free_port()}"}
    # Nor on the model's hub.
    variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", **secrets}
    variables["STORE_URL"] = store or create_database(crm, namespace.name)
    namespace.create("secrets", "driftline", stringData=variables)
    return Release(namespace, Helm(home, version, kubernetes.kubeconfig))


@pytest.mark.parametrize("version", VERSIONS)
def test_install_and_upgrade(kubernetes: Cluster, crm: str, tmp_path: Path, version: str) -> None:
    release = prepare(kubernetes, crm, tmp_path, version)
    namespace = release.namespace

    assert "No ServiceMonitor was made" in release.apply("install")
    assert list(namespace.all("horizontalpodautoscalers")) == ["driftline-api"]
    assert list(namespace.all("poddisruptionbudgets")) == list(namespace.all("networkpolicies")) == ROLES
    first = release.templates()
    for role in ROLES:
        with (container := release.container(role)).serving():
            assert container.passes("readiness")

    release.apply("upgrade")
    assert release.templates() == first

    release.apply("upgrade", {"config": example_config()})
    assert all(release.templates()[role] != first[role] for role in ROLES)

    with kubernetes.monitoring_crds():
        assert "No ServiceMonitor" not in release.apply("upgrade", EVERYTHING)
        for plural in ("ingresses", "servicemonitors", "prometheusrules"):
            assert list(namespace.all(plural)) == ["driftline"]
    assert not namespace.all("horizontalpodautoscalers")
    assert namespace.all("deployments")["driftline-api"]["spec"]["replicas"] == 3

    for template in release.templates().values():
        assert namespace.submit_pod(template).status_code == 201
        privileged = copy.deepcopy(template)
        privileged["spec"]["containers"][0]["securityContext"] |= {"privileged": True, "allowPrivilegeEscalation": True}
        refusal = namespace.submit_pod(privileged)
        assert refusal.status_code == 403
        assert 'violates PodSecurity "restricted:latest": privileged' in refusal.json()["message"]


def test_replicas_answer_their_probes_take_the_first_key_and_drain(
    kubernetes: Cluster, crm: str, tmp_path: Path
) -> None:
    release = prepare(kubernetes, crm, tmp_path)
    notes = release.apply("install", {"config": example_config(), "drainSeconds": 600})
    api, ingest = (release.container(role) for role in ROLES)

    with api.serving() as api_server, ingest.serving() as ingest_server:
        ((deployment, arguments),) = re.findall(r"exec deploy/(\S+) -- driftline (.*)", notes)
        key = release.container(deployment).run(*shlex.split(arguments)).stdout.strip()
        for container in (api, ingest):
            eventually("keys to be required", lambda c=container: c.get("/v1/status").status_code == 401)
            assert container.passes("liveness")
            assert container.passes("readiness")
            assert "driftline_build_info" in container.get("/metrics").text
        assert api.get("/v1/knowledge/customer/42", key).json()["fields"]["plan"]["value"] == "Growth"
        assert ingest.get("/v1/knowledge/customer/42", key).status_code == 404

        for container, server in ((api, api_server), (ingest, ingest_server)):
            server.process.terminate()
            server.wait_until("readiness to fail", lambda c=container: not c.passes("readiness"))
            assert container.passes("liveness")
        assert api.get("/v1/knowledge/customer/42", key).is_success


def test_a_replica_has_its_model_its_secrets_and_its_origins(kubernetes: Cluster, crm: str, tmp_path: Path) -> None:
    tokens = []

    def chat(_path: str, headers: Message, _body: bytes) -> tuple[int, bytes]:
        tokens.append(headers["Authorization"])
        return 200, json.dumps({"choices": [{"message": {"content": '{"memories": []}'}}]}).encode()

    secrets = {"CONNECT_PASSWORD": "one", "KAFKA_SECRET": "two", "EXTRACTION_TOKEN": "three"}
    secrets["ABSENT"] = f"127.0.0.1:{free_port()}"
    secrets["HF_ENDPOINT"] = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    authorities = {name: value for name, value in os.environ.items() if name.startswith("SSL_CERT_")}
    origin = "https://app.example.com"
    values = {"config": WITH_SERVICES, "allowedOrigins": [origin], "pods": TOKEN_SIDECAR, "env": authorities}
    with listen(chat) as url:
        release = prepare(kubernetes, crm, tmp_path, EXTRACTION_URL=url, **secrets)
        release.apply("install", values)
        api, ingest = (release.container(role) for role in ROLES)
        key = api.run("keys", "create", "--name", "admin", "--scopes", "admin").stdout.strip()
        with api.serving() as server, ingest.serving():
            assert ingest.passes("readiness")
            search = {"query": "anything"}
            server.wait_until(
                "the model", lambda: api.post("/v1/memories/search", key, search).json()["mode"] == "hybrid"
            )
            assert list((api.folder / "cache/driftline/models").rglob("*.onnx"))

            assert api.post("/v1/memories/extract", key, {"messages": [{"role": "user", "content": "Hi"}]}).is_success
            assert tokens == ["Bearer three"]

            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            assert api.post("/mcp", key, ping, Origin=origin).status_code == 200
            assert api.post("/mcp", key, ping, Origin="https://other.example.com").status_code == 403


def test_a_bad_configuration_stops_the_upgrade_and_changes_nothing(
    kubernetes: Cluster, crm: str, tmp_path: Path
) -> None:
    release = prepare(kubernetes, crm, tmp_path)
    release.apply("install")
    before = release.templates(), release.namespace.all("configmaps")["driftline"]

    with pytest.raises(HelmError, match="pre-upgrade hooks failed"):
        release.apply("upgrade", {"config": "[cache]\npol_interval = '1s'"})
    assert ":2: cache.pol_interval: unknown key" in release.job_log
    assert (release.templates(), release.namespace.all("configmaps")["driftline"]) == before

    assert "STATUS: deployed" in release.apply("upgrade", {"config": "[cache]\npoll_interval = '1s'"})


def test_replicas_do_not_run_on_sqlite_files_of_their_own(kubernetes: Cluster, crm: str, tmp_path: Path) -> None:
    # In a real pod the job fails already, on its read-only file system. Here the folders can be written.
    release = prepare(kubernetes, crm, tmp_path, store="sqlite://driftline.db")
    release.apply("install")
    for role in ROLES:
        done = release.container(role).run()
        assert done.returncode != 0
        assert "driftline migrate" in done.stderr
