import re
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from kubernetes_validate.utils import latest_version
from prometheus_client import generate_latest

from normfusion import Settings
from streams.ops.health import Health

ROOT = Path(__file__).parents[1]
KUBERNETES = ROOT / "deploy/kubernetes"


@pytest.mark.parametrize("name", yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())["resources"])
def test_the_manifests_are_strictly_valid(name):
    for manifest in yaml.safe_load_all((KUBERNETES / name).read_text()):
        kubernetes_validate.validate(manifest, latest_version(), strict=True)
        with pytest.raises(kubernetes_validate.ValidationError):
            kubernetes_validate.validate(manifest | {"misspelt": 1}, latest_version(), strict=True)


def test_deployments_and_docs_name_only_settings_and_metrics_that_exist():
    files = [
        *ROOT.glob("deploy/**/*.yaml"),
        *ROOT.glob("docs/*.md"),
        ROOT / "docker-compose.yml",
        ROOT / "deploy/Dockerfile",
    ]
    text = "".join(path.read_text() for path in files)
    assert set(re.findall(r"NORMFUSION_([A-Z_]+)", text)) <= {"CONFIG", *map(str.upper, Settings.model_fields)}
    Health()
    served = generate_latest().decode()
    named = set(re.findall(r"\bnormfusion_[a-z_]+", text))
    assert named and not {name for name in named if name not in served}


def test_compose_publishes_ports_on_loopback_only():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
    assert "ports" not in services["worker"]  # or it could not be scaled
