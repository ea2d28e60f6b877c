"""The chart and the Kustomize component, on a real API server and controllers. Their pods run from the real image."""

import base64
import contextlib
import http.client
import json
import ssl

import pytest

from tests.harness.containers import ANNOTATED_SERVER, DEPLOY, application_image, fleetprof_image
from tests.harness.fleet import WORKER, records
from tests.harness.hub import HubClient
from tests.harness.kubernetes import Cluster
from tests.harness.machine import new_machine, wait_until
from tests.harness.network import Network
from tests.harness.node import Node
from tests.harness.s3 import KEYS, Front, Seaweed
from tests.harness.site import NamedServer, Site
from tests.harness.tls import Certs

MASTER = "198.18.0.1"
SHARDS = "app.kubernetes.io/component=capture"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Has three servers in the namespace prod."""
    image = fleetprof_image(tmp_path_factory)
    images = {image.config["Names"][0]: image, "application": application_image(tmp_path_factory)}
    with contextlib.ExitStack() as stack:
        network = stack.enter_context(stack.enter_context(contextlib.closing(Network())).entered())
        network.ip(f"address add {MASTER}/32 dev lo")
        machine = stack.enter_context(new_machine(tmp_path_factory.mktemp("site")))
        cluster = Cluster(machine, MASTER, controllers=True)
        site = Site(cluster, stack.enter_context(Node(cluster, network, images)))
        site.add_namespace("prod")
        site.make_secrets("prod")
        command = ["python", "-c", ANNOTATED_SERVER]
        site.servers = site.deploy("prod", "llm", 3, {"PYTHONPATH": "/fleetprof/python"}, command=command)
        yield site


def capture_all(hub, count):
    hub.fleet(count)
    capture = hub.capture_when(hub.call("POST", "captures", {"all": True, "duration": "300ms"}))
    assert capture["state"] == "saved" and len(capture["targets"]) == count, capture
    return capture["run"]


LIST_PODS = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}


def test_with_no_values_the_hub_captures_its_namespace_and_may_only_list_its_pods(site):
    assert "port-forward service/fleetprof 9020:9020" in site.helm("install", "prod", {})
    (pod,) = site.start_hubs("prod")
    hub = site.client(pod)
    assert HubClient(hub.address, hub.tls).request("GET", "/api/runs").status == 401
    run = capture_all(hub, 3)
    hub.open(run)
    assert "request" in [row["name"] for row in hub.get(f"runs/{run}/operators")["rows"]]
    labels = [record["report"]["identity"]["labels"] for record in records(site.node.claim("prod", "fleetprof"))]
    assert {label["k8s.pod"] for label in labels} == {server.name for server in site.servers}
    assert [server.process.errors() for server in site.servers] == ["", "", ""]
    listed = pod.container.execute("fleetprof", "list", "k8s:/app=llm", "--json").stdout
    assert len(json.loads(listed)["processes"]) == 3

    assert site.rights("prod:fleetprof", "prod") == [LIST_PODS]
    assert site.rights("prod:fleetprof", "default") == []
    for target in ("k8s:default", "k8s:*"):
        assert "cannot list resource" in pod.container.execute("fleetprof", "list", target, status=1).stderr

    # New secrets reach a hub and agents that are running.
    def certificate():
        with contextlib.closing(http.client.HTTPSConnection(hub.address, context=hub.tls)) as connection:
            connection.connect()
            return connection.sock.getpeercert(binary_form=True)

    old = certificate()
    (site.keys / "users.txt").write_text(
        "operator ana another-token-0123456789\nviewer prometheus for-metrics-0123456789\n"
    )
    site.make_secrets("prod")
    for each in (pod, *site.servers):
        each.sync_secrets()
    wait_until(lambda: hub.request("GET", "/api/runs").status == 401 and certificate() != old, "the new secrets")
    hub = site.client(pod)

    # When its pod is ended, a capture in progress is saved. Removing the release keeps the runs.
    hub.fleet(3)
    capture = hub.call("POST", "captures", {"all": True, "duration": "5m"})
    hub.capture_when(capture, lambda now: now["counts"].get("recording") == 3)
    assert pod.container.stop() == 0
    site.machine.run("helm", "uninstall", "fleetprof", "-n", "prod")
    outcomes = [record["outcome"] for record in records(site.node.claim("prod", "fleetprof"))]
    assert len(outcomes) == 6 and "failed" not in outcomes
    assert site.rights("prod:fleetprof", "prod") == []


def test_an_unmodified_server_runs_with_no_secret_and_its_ring_outlives_its_container(site):
    site.add_namespace("late")
    env = {"LD_PRELOAD": "libm.so.6", "FLEETPROF_FLIGHT_RECORDER": "8MiB"}
    (pod,) = site.deploy("late", "torch", 1, env, resources={"limits": {"memory": "2Gi"}})
    assert pod.container.execute("sh", "-c", "echo $LD_PRELOAD").stdout == "libm.so.6:/fleetprof/lib/libfleetprof.so\n"
    agents = site.keys / "agents"
    target = f"{pod.address}:9012", "--tls-ca", agents / "ca.pem", "--tls-server-name", "fleetprof-agent"
    client = "--tls-cert", agents / "client.pem"
    site.machine.fleetprof("list", *target, *client, status=1)
    site.make_secrets("prod", "late")
    pod.sync_secrets()
    site.machine.fleetprof("list", *target, status=1)
    logdir = site.machine.folder / "late"

    def has_operators():
        site.machine.fleetprof("capture", *target, *client, "--last", "10s", "--logdir", logdir)
        return "aten::mm" in site.machine.fleetprof("summary", logdir, status=None).stdout

    wait_until(has_operators, "operators in the ring")
    assert pod.container.stop("KILL") == 137
    pod.start()
    pod.process.expect("ready")
    command = "/fleetprof/bin/fleetprof"
    assert "pid 1 (python -c)" in pod.container.execute(command, "recover", "--logdir", "/run/fleetprof/logs").stdout
    assert "aten::mm" in pod.container.execute(command, "summary", "/run/fleetprof/logs").stdout
    pod.container.stop("KILL")
    pod.finish()


def test_two_hubs_and_the_shards_of_a_job_share_a_bucket(site, tmp_path):
    with contextlib.ExitStack() as stack:
        seaweed = stack.enter_context(contextlib.closing(Seaweed(tmp_path)))
        certs = Certs(site.machine, "s3", "--name", MASTER)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certs.agent)
        front = stack.enter_context(contextlib.closing(Front(seaweed, tls, MASTER)))
        bucket = seaweed.new_bucket()
        site.add_namespace("tools")
        site.make_secrets("tools", "prod")
        site.add_secret("tools", "bucket", KEYS)
        site.add_secret("tools", "bucket-ca", {"ca.crt": certs.ca.read_text()})
        s3 = {"url": f"s3://{bucket}/llm", "endpoint": front.url, "secret": "bucket", "caSecret": "bucket-ca"}
        values = {
            "targets": [{"namespace": "prod", "selector": "app in (llm, other)"}],
            "storage": {"s3": s3},
            "hub": {"replicas": 2, "keepAge": "14d", "keepSize": "80GiB"},
        }
        site.helm("install", "tools", values)
        pods = site.start_hubs("tools", 2)
        first, second = map(site.client, pods)
        run = capture_all(first, 3)
        wait_until(lambda: run in second.runs(), "the other hub to see the run")
        assert len(second.open(run)["processes"]) == 3
        assert [site.rights("tools:fleetprof", namespace) for namespace in ("prod", "tools")] == [[LIST_PODS], []]
        policy = site.cluster.find("/apis/networking.k8s.io/v1/namespaces/tools/networkpolicies/fleetprof")["spec"]
        assert {port["port"] for rule in policy["egress"] for port in rule["ports"]} == {
            53,
            443,
            6443,
            9012,
            front.server_port,
        }

        values["capture"] = {"run": "Incident_7", "shards": 2, "duration": "10s", "startDelay": 6}
        job = site.helm("template", "tools", values, "--show-only", "templates/capture.yaml")
        created = json.loads(site.machine.run("kubectl", "create", "-o", "json", "-f", "-", input=job).stdout)
        for shard in site.node.run("tools", SHARDS, 2):
            assert shard.finish() == 0, shard.process.errors()
        path = f"/apis/batch/v1/namespaces/tools/jobs/{created['metadata']['name']}"
        wait_until(lambda: site.cluster.find(path)["status"].get("completedIndexes") == "0,1", "the Job's end")
        wait_until(lambda: second.runs().get("Incident_7", {}).get("process_count") == 3, "the Job's run")
        assert second.runs()["Incident_7"]["problems"] == []
        for pod in pods:
            assert pod.container.stop() == 0


def test_a_job_outlasts_an_upgrade_and_a_shard_that_fails(site):
    site.cluster.add_pod("default", "dead", {"app": "llm"}, MASTER)
    site.add_namespace("batch")
    site.make_secrets("batch", "prod")
    values = {
        "targets": [{"namespace": "*", "selector": "app=llm"}],
        "hub": {"enabled": False},
        "storage": {"volume": {"accessMode": "ReadWriteMany"}},
        "capture": {"run": "once", "shards": 2, "duration": "15s", "startDelay": 0, "args": ["--summary-only"]},
    }
    site.helm("install", "batch", values)
    path = "/apis/batch/v1/namespaces/batch/jobs/fleetprof-once"
    job = site.cluster.find(path)
    shards = site.node.run("batch", SHARDS, 2)
    site.helm("upgrade", "batch", values | {"image": {"tag": "newer"}})
    assert site.cluster.find(path)["spec"] == job["spec"]
    assert site.rights("batch:fleetprof", "default") == [LIST_PODS]
    assert sorted(shard.finish() for shard in shards) in ([0, 1], [0, 3])
    wait_until(lambda: site.cluster.find(path)["status"].get("failedIndexes") in ("0", "1"), "the failure")
    wait_until(lambda: site.cluster.find(path)["status"].get("completedIndexes") in ("0", "1"), "the other's end")
    saved = records(site.node.claim("batch", "fleetprof"))
    assert sorted(bool(record.get("summary")) for record in saved) == [False, True, True, True]


def test_agents_with_a_token_and_no_tls_and_a_claim_that_exists(site):
    site.add_namespace("mesh")
    site.make_secrets("mesh", "prod")
    token = site.keys / "agents/token"
    site.add_secret("mesh", "agent-token", {"token": token.read_text()})
    site.machine.serve(WORKER, run_options=["--insecure", "--token-file", token], address=f"{MASTER}:7000")
    site.cluster.add_pod("default", "meshed", {"app": "meshed"}, MASTER, annotations={"fleetprof/port": "7000"})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = "/api/v1/namespaces/mesh/persistentvolumeclaims"
    site.cluster.call("POST", claims, {"metadata": {"name": "mine"}, "spec": claim})
    values = {
        "targets": [{"namespace": "default", "selector": "app=meshed"}],
        "agents": {"tls": False, "tokenSecret": "agent-token", "ports": [7000]},
        "storage": {"volume": {"existingClaim": "mine"}},
    }
    site.helm("install", "mesh", values)
    (pod,) = site.start_hubs("mesh")
    capture_all(site.client(pod), 1)
    assert len(records(site.node.claim("mesh", "mine"))) == len(site.cluster.find(claims)["items"]) == 1


def test_behind_a_proxy_and_scraped_as_the_service_monitor_says(site):
    site.add_namespace("edge")
    site.make_secrets("edge", "prod")
    # The operator's own definition is not at hand, so this one checks no field.
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    named = {"metadata": {"name": "servicemonitors.monitoring.coreos.com"}, "spec": definition}
    site.cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", named)
    wait_until(lambda: site.cluster.find("/apis/monitoring.coreos.com/v1"), "the definition")
    values = {"targets": [], "serviceMonitor": {"enabled": True}}
    site.helm("install", "edge", values)
    (pod,) = site.start_hubs("edge")

    def secret(reference):
        data = site.cluster.find(f"/api/v1/namespaces/edge/secrets/{reference['name']}")["data"]
        return base64.b64decode(data[reference["key"]]).decode()

    monitor = site.cluster.find("/apis/monitoring.coreos.com/v1/namespaces/edge/servicemonitors/fleetprof")["spec"]
    service = site.cluster.find("/api/v1/namespaces/edge/services/fleetprof")
    (endpoint,), (port,) = monitor["endpoints"], service["spec"]["ports"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod.metadata["labels"].items()
    assert (endpoint["scheme"], endpoint["port"]) == ("https", port["name"])
    (number,) = (p["containerPort"] for p in pod.spec["containers"][0]["ports"] if p["name"] == port["targetPort"])
    trust = NamedServer(endpoint["tlsConfig"]["serverName"], secret(endpoint["tlsConfig"]["ca"]["secret"]))
    login = {"Authorization": "Bearer " + secret(endpoint["authorization"]["credentials"])}
    assert b"fleetprof_hub_" in HubClient(f"{pod.address}:{number}", trust, login).request("GET", endpoint["path"]).data
    assert pod.container.stop() == 0

    proxy = {"header": "X-User", "from": ["198.18.0.0/16"], "operators": ["$(JOB) $$: o'tto"]}
    values = {
        "targets": [],
        "hub": {"url": "https://tools.example.com/hub", "httpsSecret": "", "usersSecret": "", "proxy": proxy},
        "networkPolicy": {"from": [{"podSelector": {"matchLabels": {"app": "proxy"}}}]},
    }
    site.helm("upgrade", "edge", values)
    (pod,) = site.start_hubs("edge")
    hub = HubClient(f"{pod.address}:9020", headers={"Host": "tools.example.com"})
    users = [proxy["operators"][0], "vera", ""]
    assert [hub.get("session", headers={"X-User": user})["role"] for user in users] == ["operator", "viewer", "nobody"]


def test_secrets_from_another_folder_do_not_replace_those_in_use(site):
    refused = site.machine.run(DEPLOY / "secrets.sh", "mistyped", "prod", status=1)
    assert "prod has secrets already" in refused.stderr and not (site.machine.folder / "mistyped").exists()
