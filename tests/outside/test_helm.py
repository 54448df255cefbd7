"""What the chart renders, with no cluster."""

import re
import tomllib
from pathlib import Path
from typing import Any

import pytest
import yaml

from chart import CHART, ROOT, TOKEN_SIDECAR, VERSIONS, Helm, HelmError, output

CRDS = [f"--api-versions=monitoring.coreos.com/v1/{kind}" for kind in ("ServiceMonitor", "PrometheusRule")]
INGRESS = {"enabled": True, "host": "driftline.example.com", "controllerNamespace": "traefik"}


@pytest.fixture
def helm(tmp_path: Path) -> Helm:
    return Helm(tmp_path)


def pod(manifests: dict[str, Any], name: str = "Deployment/driftline-api") -> Any:
    return manifests[name]["spec"]["template"]


def config(manifests: dict[str, Any]) -> str:
    return manifests["ConfigMap/driftline"]["data"]["driftline.toml"]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_defaults_pass_lint(tmp_path: Path, version: str) -> None:
    assert "0 chart(s) failed" in output(Helm(tmp_path, version).start("lint", "--strict", CHART))


def test_the_chart_has_the_version_of_the_binary() -> None:
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicaCount": 2}, "replicaCount"),
        ({"api": {"autoscaling": {"maxReplica": 9}}}, "maxReplica"),
        ({"api": {"resources": {"limit": {}}}}, "'limit'"),
        ({"networkPolicy": {"clients": [{"podSelector": {"app": "agent"}}]}}, "'app'"),
        ({"store": {"url": "sqlite://driftline.db"}}, "'url'"),
        ({"store": {"migrate": True}}, "'migrate'"),
        ({"allowedOrigins": ["https://app.example.com/chat"]}, "allowedOrigins"),
        ({"pods": {"sidecars": [{"name": "signer"}]}}, "image"),
        ({"existingSecret": ""}, "existingSecret"),
        ({"config": '[store]\nurl = "sqlite://driftline.db"'}, "which the chart writes"),
        ({"config": "[server]"}, "which the chart writes"),
        ({"env": {"DRIFTLINE_CONFIG": "/dev/null"}}, "env cannot set DRIFTLINE_CONFIG"),
        ({"api": {"replicas": 9}}, "above api.autoscaling.maxReplicas"),
        ({"api": {"resources": {"requests": None}}}, "needs api.resources.requests.cpu"),
        ({"ingress": {**INGRESS, "host": ""}}, "needs ingress.host"),
        ({"ingress": {**INGRESS, "controllerNamespace": ""}}, "shut the ingress controller out"),
    ],
)
def test_mistakes_are_refused(helm: Helm, values: Any, complaint: str) -> None:
    with pytest.raises(HelmError, match=re.escape(complaint)):
        helm.render(values)


def test_every_other_store_setting_is_a_value(helm: Helm) -> None:
    documented = dict(
        re.findall(r"^\| `store\.(\w+)` \| `(.*?)` \|", (ROOT / "docs/configuration.md").read_text(), re.M)
    )
    settings = {name: yaml.safe_load(text) for name, text in documented.items() if name not in ("url", "migrate")}
    assert settings
    assert tomllib.loads(config(helm.render({"store": settings})))["store"] == {
        "url": "${STORE_URL}",
        "migrate": False,
        **settings,
    }


def test_text_stays_text(helm: Helm) -> None:
    text = "  # {{ fail \"evaluated\" }} $(HOME) $$ é\r\n---\n\tkind: 'Pod' \\ %s\n"
    manifests = helm.render({"config": text, "env": {"NOTE": text}, "pods": {"annotations": {"note": text}}})
    assert config(manifests).startswith(text)
    assert manifests["ConfigMap/driftline-migrate"]["data"]["driftline.toml"] == config(manifests)
    assert pod(manifests)["metadata"]["annotations"]["note"] == text
    assert {"name": "NOTE", "value": text.replace("$", "$$")} in pod(manifests)["spec"]["containers"][0]["env"]


@pytest.mark.parametrize("change", [{"config": "[cache]"}, {"store": {"log_retention": "1h"}}, {"drainSeconds": 6}])
def test_any_change_to_the_file_changes_the_checksum(helm: Helm, change: Any) -> None:
    before, after = helm.render(), helm.render(change)
    for name in ("Deployment/driftline-api", "Deployment/driftline-ingest"):
        assert pod(before, name)["metadata"]["annotations"] != pod(after, name)["metadata"]["annotations"]


def test_allowed_origins_are_a_value(helm: Helm) -> None:
    origins = ["https://app.example.com", "http://[::1]:8080"]
    assert tomllib.loads(config(helm.render({"allowedOrigins": origins})))["server"]["allowed_origins"] == origins
    # After a rollback, an older binary would refuse the key.
    assert "allowed_origins" not in config(helm.render())


@pytest.mark.parametrize("text", ['[embeddings]\nmodel = "a/b"', 'embeddings.model = "a/b"'])
@pytest.mark.parametrize("env", [{}, {"XDG_CACHE_HOME": "/cache"}])
def test_a_model_has_a_cache_that_can_be_written(helm: Helm, text: str, env: dict[str, str]) -> None:
    manifests = helm.render({"config": text, "env": env, "modelCacheSize": "64Mi"})
    for role in ("api", "ingest"):
        spec = pod(manifests, f"Deployment/driftline-{role}")["spec"]
        (container,) = spec["containers"]
        (home,) = (item["value"] for item in container["env"] if item["name"] == "XDG_CACHE_HOME")
        assert {"name": "model-cache", "mountPath": f"{home}/driftline"} in container["volumeMounts"]
        assert {"name": "model-cache", "emptyDir": {"sizeLimit": "64Mi"}} in spec["volumes"]


def test_without_a_model_no_volume_holds_up_a_drain(helm: Helm) -> None:
    volumes = pod(helm.render({"config": "# [embeddings]"}))["spec"]["volumes"]
    assert [volume["name"] for volume in volumes] == ["config"]


def test_a_sidecar_shares_a_volume_with_each_replica(helm: Helm) -> None:
    manifests = helm.render({"pods": TOKEN_SIDECAR})
    for role in ("api", "ingest"):
        spec = pod(manifests, f"Deployment/driftline-{role}")["spec"]
        assert spec["initContainers"] == [{**TOKEN_SIDECAR["sidecars"][0], "restartPolicy": "Always"}]
        assert spec["volumes"][-1:] == TOKEN_SIDECAR["volumes"]
        assert spec["containers"][0]["volumeMounts"][-1:] == TOKEN_SIDECAR["volumeMounts"]
    assert "initContainers" not in pod(manifests, "Job/driftline-migrate")["spec"]


def test_an_upgrade_may_reuse_values_that_lack_the_later_ones(helm: Helm) -> None:
    later = {"allowedOrigins": None, "modelCacheSize": None, "pods": dict.fromkeys(TOKEN_SIDECAR)}
    assert helm.render({**later, "config": "[embeddings]"}) == helm.render({"config": "[embeddings]"})


def test_the_grace_period_outlasts_the_drain(helm: Helm) -> None:
    manifests = helm.render({"drainSeconds": 60})
    assert tomllib.loads(config(manifests))["server"]["drain_delay"] == "60s"
    assert pod(manifests)["spec"]["terminationGracePeriodSeconds"] > 60 + 10 + 10


def test_selectors_pick_the_right_pods(helm: Helm) -> None:
    manifests = helm.render(None, *CRDS)
    pods = {"api": "Deployment/driftline-api", "ingest": "Deployment/driftline-ingest", "job": "Job/driftline-migrate"}

    def picked(selector: dict[str, str]) -> list[str]:
        return [role for role in pods if selector.items() <= pod(manifests, pods[role])["metadata"]["labels"].items()]

    assert picked(manifests["Service/driftline"]["spec"]["selector"]) == ["api"]
    assert picked(manifests["NetworkPolicy/driftline-migrate"]["spec"]["podSelector"]["matchLabels"]) == ["job"]
    for role in ("api", "ingest"):
        selectors = [
            manifests[f"PodDisruptionBudget/driftline-{role}"]["spec"]["selector"],
            manifests[f"NetworkPolicy/driftline-{role}"]["spec"]["podSelector"],
            *(spread["labelSelector"] for spread in pod(manifests, pods[role])["spec"]["topologySpreadConstraints"]),
        ]
        assert [picked(selector["matchLabels"]) for selector in selectors] == [[role]] * 4

    wanted = manifests["ServiceMonitor/driftline"]["spec"]["selector"]["matchLabels"].items()
    services = [item for item in manifests.values() if item["kind"] == "Service"]
    (scraped,) = (item for item in services if wanted <= item["metadata"]["labels"].items())
    assert picked(scraped["spec"]["selector"]) == ["api", "ingest"]


def test_the_network_policy_admits_only_those_named(helm: Helm) -> None:
    nobody = {"clients": [], "scrapers": []}
    assert "ingress" not in helm.render({"networkPolicy": nobody})["NetworkPolicy/driftline-api"]["spec"]

    rule = {"ports": [{"port": 5432}]}
    manifests = helm.render({"networkPolicy": {**nobody, "egress": [rule]}, "ingress": INGRESS})
    (admitted,) = manifests["NetworkPolicy/driftline-api"]["spec"]["ingress"]
    assert admitted["from"] == [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "traefik"}}}]
    for component in ("api", "ingest", "migrate"):
        policy = manifests[f"NetworkPolicy/driftline-{component}"]["spec"]
        assert policy["policyTypes"] == ["Ingress", "Egress"]
        assert policy["egress"][1:] == [rule]


def test_the_ingress_leaves_out_metrics(helm: Helm) -> None:
    (rule,) = helm.render({"ingress": INGRESS})["Ingress/driftline"]["spec"]["rules"]
    prefixes = [path["path"] for path in rule["http"]["paths"] if path["pathType"] != "Exact"]
    assert {"/v1", "/mem0"} <= set(prefixes)
    assert not any("/metrics".startswith(prefix) for prefix in prefixes)


def test_alerts_and_dashboards_arrive_unchanged(helm: Helm) -> None:
    manifests = helm.render(None, *CRDS)
    assert manifests["PrometheusRule/driftline"]["spec"] == yaml.safe_load((CHART / "alerts/rules.yaml").read_text())
    for name in ("staleness", "service"):
        dashboard = manifests[f"ConfigMap/driftline-dashboard-{name}"]
        assert dashboard["data"] == {f"driftline-{name}.json": (CHART / f"dashboards/{name}.json").read_text()}


def test_the_longest_release_name_fits(helm: Helm) -> None:
    manifests = helm.render(release="r" * 53).values()
    assert max(len(item["metadata"]["name"]) for item in manifests if item["kind"] in ("Service", "Job")) <= 63
