"""k8s: targets, against a real API server. The tests share one cluster, whose pods have addresses on loopback."""

import base64
import contextlib
import json
import shutil
import time

import pytest

from tests.harness.fleet import by_pid, records, start_workers
from tests.harness.kubernetes import BIN, Cluster
from tests.harness.machine import new_machine
from tests.harness.network import Network
from tests.harness.paths import FLEETPROF, PYTHON
from tests.harness.traces import Trace, trace_files

LLM = "k8s:prod/app=llm"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        stack.enter_context(stack.enter_context(contextlib.closing(Network())).entered())
        machine = stack.enter_context(new_machine(tmp_path_factory.mktemp("cluster")))
        cluster = Cluster(machine)
        for namespace in ("prod", "other"):
            cluster.add_namespace(namespace)
        cluster.token = cluster.add_reader("prod", "profiler", "carol")

        def llm(name, role, *arguments, **options):
            cluster.add_pod("prod", name, {"app": "llm", "role": role}, *arguments, **options)

        llm("llm-0", "prefill", "127.0.1.1")
        llm("llm-1", "decode", "127.0.1.2", annotations={"fleetprof/port": "7001"})
        llm("llm-2", "decode", "127.0.1.3", ports=[{"name": "fleetprof", "containerPort": 7002}])
        llm("llm-3", "decode", "127.0.1.4", env=[{"name": "FLEETPROF_LISTEN", "value": "0.0.0.0:7003"}])
        llm("llm-done", "decode", "127.0.1.5", phase="Succeeded")
        cluster.add_pod("prod", "pending", {"app": "broken"})
        cluster.add_pod("prod", "mistyped", {"app": "broken"}, "127.0.1.6", annotations={"fleetprof/port": "http"})
        addresses = ["127.0.1.1:9012", "127.0.1.1:9012", "127.0.1.2:7001", "127.0.1.3:7002", "127.0.1.4:7003"]
        cluster.workers = start_workers(machine, *((address, {}) for address in addresses))
        yield cluster


def kubeconfig(machine, cluster, user, name="config"):
    """Variables that name a new kubeconfig with this user."""
    shutil.copy(cluster.ca, machine.folder / "ca.crt")
    path = machine.folder / "kube" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        "current-context: test\n"
        f"clusters:\n- name: c\n  cluster:\n    server: {cluster.server}\n    certificate-authority: ../ca.crt\n"
        "contexts:\n- name: test\n  context: {cluster: c, user: u, namespace: prod}\n"
        f"users:\n- name: u\n  user: {json.dumps(user)}\n"
    )
    return {"KUBECONFIG": str(path)}


def assert_finds_the_workers(machine, cluster, env, target=LLM):
    assert set(by_pid(machine.fleetprof_json("list", target, env=env))) == {worker.pid for worker in cluster.workers}


def test_every_worker_of_every_pod_is_captured_with_its_pod_and_node(machine, cluster):
    env = kubeconfig(machine, cluster, {"token": cluster.token})
    table = machine.fleetprof("capture", LLM, "--duration", "300ms", "--logdir", machine.logdir, env=env).stdout
    assert "prod/llm-1 " in table and "Saved 5 traces" in table
    reports = [Trace(file).report for file in trace_files(machine.logdir)]
    assert reports == [record["report"] for record in records(machine.logdir)]
    labels = {report["identity"]["pid"]: report["identity"]["labels"] for report in reports}
    assert [labels[worker.pid]["k8s.pod"] for worker in cluster.workers] == [
        "llm-0",
        "llm-0",
        "llm-1",
        "llm-2",
        "llm-3",
    ]
    pod = {"app": "llm", "role": "prefill", "k8s.namespace": "prod", "k8s.pod": "llm-0", "k8s.node": "node-of-llm-0"}
    assert labels[cluster.workers[1].pid] == pod


def test_selectors_and_filters_choose_pods(machine, cluster):
    env = kubeconfig(machine, cluster, {"token": cluster.admin_token})

    def names(*arguments):
        return [entry["name"] for entry in machine.fleetprof_json("list", *arguments, env=env)["processes"]]

    assert names("k8s:/app=llm,role in (decode, x)") == ["prod/llm-1", "prod/llm-2", "prod/llm-3"]
    assert names("k8s:*/app=llm", "--label", "k8s.node=node-of-llm-2") == ["prod/llm-2"]
    errors = machine.fleetprof("list", "k8s:prod", env=env, status=3).stderr
    assert "prod/pending: the pod is Pending" in errors and "prod/mistyped: its annotation fleetprof/port" in errors
    assert "no live pod in namespace prod" in machine.fleetprof("list", "k8s:prod/app=x", env=env, status=1).stderr
    assert "kubectl get pods -l" in machine.fleetprof("list", "k8s:prod/a=b&limit=1", env=env, status=1).stderr


def test_a_list_longer_than_a_page_is_whole(machine, cluster):
    for number in range(510):
        cluster.add_pod("other", f"pod-{number}", {})
    env = kubeconfig(machine, cluster, {"token": cluster.admin_token})
    listed = machine.fleetprof_json("list", "k8s:other", env=env, status=1)["processes"]
    assert sorted(entry["name"] for entry in listed) == sorted(f"other/pod-{number}" for number in range(510))


def test_refusals_say_what_to_do_and_show_no_secret(machine, cluster):
    env = kubeconfig(machine, cluster, {"token": cluster.token})
    forbidden = machine.fleetprof("list", "k8s:other", env=env, status=1).stderr
    assert "cannot list resource" in forbidden and "a Role that may list pods" in forbidden
    env = kubeconfig(machine, cluster, {"token": "expired-secret"})
    refused = machine.fleetprof("list", LLM, env=env, status=1).stderr
    assert "Renew the login of context 'test'" in refused and "expired-secret" not in refused
    shutil.copy(cluster.machine.folder / "user.crt", machine.folder / "ca.crt")
    assert "certificate" in machine.fleetprof("list", LLM, env=env, status=1).stderr


def test_kubectls_own_files_work_with_a_client_certificate(machine, cluster):
    first, second = machine.folder / "first", machine.folder / "second"
    keys = cluster.machine.folder
    for file, *arguments in [
        (
            first,
            "set-cluster",
            "c",
            f"--server={cluster.server}",
            f"--certificate-authority={cluster.ca}",
            "--embed-certs",
        ),
        (first, "set-context", "mine", "--cluster=c", "--user=carol"),
        (second, "set-cluster", "c", "--server=https://127.0.0.1:1"),
        (second, "set-credentials", "carol", f"--client-certificate={keys}/user.crt", f"--client-key={keys}/user.key"),
    ]:
        machine.run(BIN / "kubectl", "config", f"--kubeconfig={file}", *arguments, env={"HOME": str(machine.folder)})
    env = {"KUBECONFIG": f"{first}:absent:{second}", "KUBERNETES_SERVICE_HOST": ""}
    assert "no current context" in machine.fleetprof("list", LLM, env=env, status=1).stderr
    assert_finds_the_workers(machine, cluster, env | {"FLEETPROF_KUBE_CONTEXT": "mine"})


PLUG_IN = """
import json, os, sys
asked = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
json.dump(asked, open("asked.json", "w"))
if sys.argv[1] == "fail":
    sys.exit("the session has expired")
answers = json.loads(os.environ["ANSWERS"])
with open("calls", "a") as calls:
    print(json.dumps({"apiVersion": asked["apiVersion"], "kind": "ExecCredential", "status": answers[calls.tell()]}))
    calls.write("x")
"""


@pytest.mark.parametrize("kind", ["token", "certificate"])
def test_a_credential_plug_in_is_run_and_run_again_if_its_answer_is_refused(machine, cluster, kind):
    certificate, key = ((cluster.machine.folder / name).read_text() for name in ("user.crt", "user.key"))
    good = {"token": cluster.token} if kind == "token" else {"clientCertificateData": certificate, "clientKeyData": key}
    plug_in = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "./login",
        "args": ["$(not a shell)"],
        "env": [{"name": "ANSWERS", "value": json.dumps([{"token": "stale"}, good])}],
        "interactiveMode": "Never",
        "provideClusterInfo": True,
        "installHint": "Get it from the platform team.",
    }
    env = kubeconfig(machine, cluster, {"exec": plug_in})
    assert "Get it from the platform team" in machine.fleetprof("list", LLM, env=env, status=1).stderr
    login = machine.folder / "kube/login"
    login.write_text(f"#!{PYTHON}{PLUG_IN}")
    login.chmod(0o755)
    assert_finds_the_workers(machine, cluster, env)
    told = json.loads((machine.folder / "asked.json").read_text())["spec"]["cluster"]
    assert told["server"] == cluster.server
    assert base64.b64decode(told["certificate-authority-data"]).strip() == cluster.ca.read_bytes().strip()

    env = kubeconfig(machine, cluster, {"exec": plug_in | {"args": ["fail"]}})
    assert "the session has expired" in machine.fleetprof("list", LLM, env=env, status=1).stderr
    env = kubeconfig(machine, cluster, {"exec": plug_in | {"command": "sleep", "args": ["100"]}})
    assert "no answer within 200ms" in machine.fleetprof("list", LLM, "--timeout", "200ms", env=env, status=1).stderr


def test_the_tasks_of_an_indexed_job_use_their_service_account_and_write_one_run(machine, cluster):
    account = machine.folder / "run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    shutil.copy(cluster.ca, account / "ca.crt")
    (account / "token").write_text(cluster.token)
    (account / "namespace").write_text("prod")
    in_pod = "unshare", "-m", "sh", "-c", 'mount --no-mtab --bind run /var/run && exec "$@"', "sh", FLEETPROF
    env = {"KUBECONFIG": "absent", "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "6443"}
    shared = "--run", "job", "--start-at", time.time() + 3, "--duration", "300ms", "--logdir", machine.logdir
    tasks = [machine.spawn(*in_pod, "capture", "k8s:/app=llm", *shared, "--shard", f"{n}/2", env=env) for n in range(2)]
    for task in tasks:
        task.finish()
    saved = [record for record in records(machine.logdir) if record["outcome"] == "saved"]
    assert sorted(record["report"]["identity"]["pid"] for record in saved) == sorted(w.pid for w in cluster.workers)
    assert {record["clock"]["reference"] for record in saved} == {"127.0.1.1:9012"}
