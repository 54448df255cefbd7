"""The Helm chart, and Helm run apart from the caller's own settings and clusters."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from programs import conda_bin

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "helm/driftline"
VERSIONS = ["3.15.1", "4.2.0"]
# Values of `pods` for a container that renews kafka.token_file, within the restricted profile.
TOKEN_SIDECAR: dict[str, Any] = {
    "volumes": [{"name": "kafka-token", "emptyDir": {"medium": "Memory"}}],
    "volumeMounts": [{"name": "kafka-token", "mountPath": "/var/run/kafka", "readOnly": True}],
    "sidecars": [
        {
            "name": "signer",
            "image": "registry.example.com/signer:1.0",
            "volumeMounts": [{"name": "kafka-token", "mountPath": "/var/run/kafka"}],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
    ],
}


def example_config() -> str:
    """deploy/driftline.toml, cut down by the command that deploy/README.md gives."""
    (script,) = re.findall(r"^sed -E '(.*)' deploy/driftline.toml", (ROOT / "deploy/README.md").read_text(), re.M)
    return subprocess.check_output(["sed", "-E", script, ROOT / "deploy/driftline.toml"], text=True)


@dataclass
class Helm:
    home: Path
    version: str = VERSIONS[-1]
    kubeconfig: Path | None = None

    def start(self, *arguments: str | Path, values: Any = None) -> subprocess.Popen[str]:
        file = self.home / "values.json"
        file.write_text(json.dumps(values or {}))
        program = conda_bin("helm", f"kubernetes-helm={self.version}") / "helm"
        env = {"HOME": str(self.home), "KUBECONFIG": str(self.kubeconfig or self.home / "no-cluster")}
        command = [program, *arguments, "--values", file]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def render(self, values: Any = None, *options: str, release: str = "driftline") -> dict[str, Any]:
        """The manifests, by "Kind/name"."""
        text = output(self.start("template", release, CHART, *options, values=values))
        manifests = [item for item in yaml.safe_load_all(text) if item]
        named = {f"{item['kind']}/{item['metadata']['name']}": item for item in manifests}
        assert len(named) == len(manifests), "two manifests share a name"
        return named


class HelmError(Exception):
    pass


def output(helm: subprocess.Popen[str]) -> str:
    printed, complaint = helm.communicate()
    if helm.returncode != 0:
        raise HelmError(printed + complaint)
    # A pod that breaks a namespace's profile is only a warning while it is a template.
    assert "PodSecurity" not in complaint, complaint
    assert "unknown field" not in complaint, complaint
    return printed
