"""What Helm and Kustomize make of deploy/, with no cluster."""

import json
import os
import re

import pytest
import yaml

from tests.harness.containers import DEPLOY, TOOLS
from tests.harness.kubernetes import BIN
from tests.harness.site import CHART

HELM = TOOLS / "bin/helm"


def render(machine, settings, release="fleetprof", status=0):
    return machine.run(HELM, "template", release, CHART, "--set", settings, status=status)


def test_the_chart_passes_lint(machine):
    machine.run(HELM, "lint", "--strict", CHART)
    everything = "storage.s3.url=s3://b,hub.replicas=2,capture.run=r,serviceMonitor.enabled=true"
    machine.run(HELM, "lint", "--strict", CHART, "--set", everything)


def test_every_file_names_the_commands_version(machine):
    version = re.search(r"\d+\.\d+\.\d+", machine.fleetprof("--version").stdout)[0]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    texts = (file.read_text() for file in DEPLOY.rglob("*.yaml"))
    tags = [tag for text in texts for tag in re.findall(r"localhost/fleetprof:([\w.]+)", text)]
    assert tags and {chart["version"], chart["appVersion"], *tags} == {version}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("hub.replica=2", "'replica' not allowed"),
        ("hub.replicas=two", "/hub/replicas"),
        ("hub.cacheSize=10Gi", "/hub/cacheSize"),
        ("hub.keepAge=14", "/hub/keepAge"),
        ("hub.url=http://hub.example.com", "/hub/url"),
        ("storage.s3.url=bucket", "/storage/s3/url"),
        ("targets[0].namespace=prod/app", "/targets/0/namespace"),
        ("capture.run=../up", "/capture/run"),
        ("hub.replicas=2", "hub.replicas above 1 needs storage that several nodes can write"),
        ("capture.run=r", "capture.run needs storage that several nodes can write"),
        ("capture.run=r,storage.s3.url=s3://b,targets=null", "capture.run needs targets"),
        ("hub.usersSecret=", "the hub needs a login"),
        ("hub.httpsSecret=", "the hub needs TLS"),
        ("hub.proxy.operators={ana}", "need hub.proxy.header"),
        ("hub.proxy.header=X-User", "needs hub.proxy.from"),
        ("hub.proxy.header=X-User,hub.proxy.from={192.0.2.0/24}", "set networkPolicy.from to the proxy's pods"),
        ("agents.secret=", "agents.tls needs agents.secret"),
        ("storage.s3.secret=keys", "storage.s3 needs its url"),
    ],
)
def test_a_wrong_value_is_named(machine, settings, words):
    assert words in render(machine, settings, status=1).stderr


def test_nobody_to_let_in_does_not_mean_everybody(machine):
    documents = yaml.safe_load_all(render(machine, "networkPolicy.from=null").stdout)
    (policy,) = (document["spec"] for document in documents if document["kind"] == "NetworkPolicy")
    assert "Ingress" in policy["policyTypes"] and "ingress" not in policy


def test_long_names_stay_short_enough_and_apart(machine):
    def job_name(release, run):
        documents = yaml.safe_load_all(render(machine, f"storage.s3.url=s3://b,capture.run={run}", release).stdout)
        return next(document["metadata"]["name"] for document in documents if document["kind"] == "Job")

    names = {job_name("r" * 50 + release, "x" * 70 + run) for release in "ab" for run in "ab"}
    assert len(names) == 4 and max(map(len, names)) <= 52


def test_the_component_changes_only_the_first_container_of_what_is_labelled(machine):
    def workload(kind, name, labels):
        containers = [
            {
                "name": name,
                "image": "app",
                "envFrom": [{"secretRef": {"name": "s"}}],
                "env": [{"name": "A", "value": "1"}],
            },
            {"name": "sidecar", "image": "proxy"},
        ]
        pod = {"containers": containers, "initContainers": [{"name": "weights", "image": "fetch"}]}
        version = "batch/v1" if kind == "Job" else "apps/v1"
        metadata = {"name": name, "labels": labels}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": {"template": {"spec": pod}}}

    label = {"fleetprof/agent": "true"}
    chosen = [workload(kind, kind.lower(), label) for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job")]
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "service", "labels": label}}
    others = [workload("Deployment", "redis", {"app": "redis"}), workload("ReplicaSet", "other", label), service]
    (machine.folder / "all.yaml").write_text(yaml.safe_dump_all(json.loads(json.dumps(chosen + others))))
    kustomization = {
        "resources": ["all.yaml"],
        "components": [os.path.relpath(DEPLOY / "kustomize/agent", machine.folder)],
        "images": [{"name": "localhost/fleetprof", "newName": "registry.example.com/fleetprof"}],
    }
    (machine.folder / "kustomization.yaml").write_text(json.dumps(kustomization))
    rendered = yaml.safe_load_all(machine.run(BIN / "kubectl", "kustomize").stdout)
    by_name = {document["metadata"]["name"]: document for document in rendered}
    assert [by_name.pop(other["metadata"]["name"]) for other in others] == others
    for before in chosen:
        after = by_name.pop(before["metadata"]["name"])
        old, new = (document["spec"]["template"]["spec"] for document in (before, after))
        assert (after["kind"], after["metadata"]) == (before["kind"], before["metadata"])
        assert new["initContainers"][0]["image"].startswith("registry.example.com/fleetprof:")
        assert (new["initContainers"][1:], new["containers"][1:]) == (old["initContainers"], old["containers"][1:])
        env = {entry["name"]: entry["value"] for entry in new["containers"][0].pop("env")}
        assert env["A"] == "1" and env["LD_PRELOAD"].endswith("/libfleetprof.so")
        del new["containers"][0]["volumeMounts"], old["containers"][0]["env"]
        assert new["containers"][0] == old["containers"][0]
    assert not by_name
