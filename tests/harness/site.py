"""Installs the files of deploy/ into a cluster, with the commands that docs/deploy.md gives."""

import json
import os
import ssl

from tests.harness.containers import DEPLOY, TOOLS
from tests.harness.hub import HubClient
from tests.harness.kubernetes import BIN
from tests.harness.machine import wait_until
from tests.harness.paths import DIST

CHART = DEPLOY / "helm/fleetprof"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"}
HUBS = "app.kubernetes.io/component=hub"


class Site:
    """A cluster, as its administrator uses it."""

    def __init__(self, cluster, node):
        self.cluster, self.node, self.machine = cluster, node, cluster.machine
        self.keys = self.machine.folder / "keys"
        self.machine.env |= {
            "KUBECONFIG": str(cluster.kubeconfig),
            "HOME": str(self.machine.folder),
            "PATH": f"{DIST}/bin:{BIN}:{TOOLS}/bin:{os.environ['PATH']}",
        }

    def add_namespace(self, name):
        self.cluster.add_namespace(name, RESTRICTED)
        wait_until(lambda: self.cluster.find(f"/api/v1/namespaces/{name}/serviceaccounts/default"), "its account")

    def make_secrets(self, *namespaces):
        self.machine.run(DEPLOY / "secrets.sh", self.keys, *namespaces)

    def add_secret(self, namespace, name, values):
        secret = {"metadata": {"name": name}, "stringData": values}
        self.cluster.call("POST", f"/api/v1/namespaces/{namespace}/secrets", secret)

    def helm(self, verb, namespace, values, *options):
        file = self.machine.folder / "values.json"
        file.write_text(json.dumps(values))
        result = self.machine.run("helm", verb, "fleetprof", CHART, "-n", namespace, "-f", file, *options)
        assert "warning" not in result.stderr.lower()
        return result.stdout

    def deploy(self, namespace, name, replicas, env, **container):
        """Applies a Deployment through the component, and runs its pods."""
        security = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        container |= {"name": "server", "image": "application", "securityContext": security}
        container["env"] = [{"name": key, "value": value} for key, value in env.items()]
        pod = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], "securityContext": pod}}
        deployment = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "labels": {"fleetprof/agent": "true"}},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template},
        }
        folder = self.machine.folder / name
        folder.mkdir()
        component = os.path.relpath(DEPLOY / "kustomize/agent", folder)
        (folder / "app.json").write_text(json.dumps(deployment))
        (folder / "kustomization.yaml").write_text(json.dumps({"resources": ["app.json"], "components": [component]}))
        assert self.machine.run("kubectl", "apply", "-n", namespace, "-k", folder).stderr == ""
        pods = self.node.run(namespace, f"app={name}", replicas)
        for pod in pods:
            pod.process.expect("ready")
        return pods

    def start_hubs(self, namespace, count=1):
        pods = self.node.run(namespace, HUBS, count)
        for pod in pods:
            pod.wait_until_ready()
        return pods

    def client(self, pod):
        """Calls a hub by its Service's name, as the administrator."""
        name = f"fleetprof.{pod.namespace}.svc"
        token = (self.keys / "users.txt").read_text().split()[2]
        trust = NamedServer(name, (self.keys / "https/ca.pem").read_text())
        return HubClient(f"{pod.address}:9020", trust, {"Authorization": f"Bearer {token}", "Host": name})

    def rights(self, account, namespace):
        """What the API server says that a service account may do there, beyond what any may."""

        def rules(user):
            review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
            options = "--as", f"system:serviceaccount:{user}", "-f", "-", "-o", "json", "--validate=false"
            reply = self.machine.run(
                "kubectl", "create", *options, input=json.dumps(review | {"spec": {"namespace": namespace}})
            )
            status = json.loads(reply.stdout)["status"]
            return status["resourceRules"] + status["nonResourceRules"]

        anybodys = rules("default:default")
        return [rule for rule in rules(account) if rule not in anybodys]


class NamedServer(ssl.SSLContext):
    """Checks a certificate for a name, whatever address was dialled."""

    def __new__(cls, name, authority):
        context = super().__new__(cls, ssl.PROTOCOL_TLS_CLIENT)
        context.name = name
        context.load_verify_locations(cadata=authority)
        return context

    def wrap_socket(self, sock, server_hostname):
        return super().wrap_socket(sock, server_hostname=self.name)
