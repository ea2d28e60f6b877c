"""A real kube-apiserver on etcd, with RBAC. It has no nodes, so a test says where its pods run."""

import http.client
import json
import secrets
import select
import ssl

from tests.harness.machine import wait_until
from tests.harness.paths import CLUSTER_ENV, TEST_ENV

BIN = CLUSTER_ENV / "bin"


class Cluster:
    """Start it and call it inside a network namespace."""

    def __init__(self, machine, address="127.0.0.1", controllers=False):
        """With `controllers`, Deployments and Jobs make pods, and pods get their service accounts."""
        self.machine = machine
        self.address = address
        self.server = f"https://{address}:6443"
        self.ca = machine.folder / "certs/apiserver.crt"
        self.admin_token = secrets.token_hex()
        (machine.folder / "tokens.csv").write_text(f"{self.admin_token},admin,1,system:masters\n")
        self.openssl("genrsa -out accounts.key 2048")
        self.openssl("req -x509 -newkey rsa:2048 -nodes -keyout user.key -out user.crt -subj /CN=carol -days 2")
        machine.spawn(BIN / "etcd", "--data-dir=etcd", "--unsafe-no-fsync")
        api = machine.spawn(
            BIN / "kube-apiserver",
            *("--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certs", "--secure-port=6443"),
            *(f"--bind-address={address}", f"--advertise-address={address}", "--endpoint-reconciler-type=none"),
            *("--service-cluster-ip-range=198.51.100.0/24", "--service-account-issuer=https://kubernetes.default.svc"),
            *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
            *("--token-auth-file=tokens.csv", "--client-ca-file=user.crt", "--authorization-mode=RBAC"),
            *([] if controllers else ["--disable-admission-plugins=ServiceAccount"]),
        )

        def is_ready():
            assert api.poll() is None, api.errors()
            try:
                context = ssl.create_default_context(cafile=self.ca)
                self._connection = http.client.HTTPSConnection(address, 6443, context=context)
                return self._send("GET", "/readyz")[0] == 200
            except OSError:
                return False

        wait_until(is_ready, "the API server", timeout=120)
        self.kubeconfig = machine.folder / "admin.kubeconfig"
        config = {
            "current-context": "admin",
            "clusters": [{"name": "c", "cluster": {"server": self.server, "certificate-authority": str(self.ca)}}],
            "contexts": [{"name": "admin", "context": {"cluster": "c", "user": "u"}}],
            "users": [{"name": "u", "user": {"token": self.admin_token}}],
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))
        if controllers:
            machine.spawn(
                BIN / "kube-controller-manager",
                *(f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false"),
                *("--controllers=deployment,replicaset,job,serviceaccount", "--flex-volume-plugin-dir=plugins"),
            )

    def openssl(self, arguments):
        self.machine.run(TEST_ENV / "bin/openssl", *arguments.split())

    def _send(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.admin_token}", "Content-Type": kind}
        # The server closes a connection that has been idle for long. A closed one is opened again.
        if self._connection.sock and select.select([self._connection.sock], [], [], 0)[0]:
            self._connection.close()
        self._connection.request(method, path, body and json.dumps(body), headers)
        response = self._connection.getresponse()
        return response.status, response.read()

    def call(self, method, path, body):
        status, reply = self._send(method, path, body)
        assert status < 300, reply
        return json.loads(reply)

    def find(self, path):
        status, reply = self._send("GET", path)
        assert status in (200, 404), reply
        return json.loads(reply) if status == 200 else None

    def add_namespace(self, name, labels=None):
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def add_pod(self, namespace, name, labels, address=None, phase="Running", annotations=None, **container):
        pods = f"/api/v1/namespaces/{namespace}/pods"
        metadata = {"name": name, "labels": labels, "annotations": annotations}
        spec = {"nodeName": f"node-of-{name}", "containers": [{"name": "main", "image": "none", **container}]}
        self.call("POST", pods, {"metadata": metadata, "spec": spec})
        if address:
            status = {"phase": phase, "podIP": address, "podIPs": [{"ip": address}]}
            self.call("PATCH", f"{pods}/{name}/status", {"status": status})

    def add_reader(self, namespace, account, user):
        """Lets a new service account and a user list the namespace's pods, and no more. Returns the account's token."""
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}"
        named = {"metadata": {"name": account}}
        self.call("POST", accounts, named)
        self.call(
            "POST", f"{rbac}/roles", named | {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]}
        )
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}, {"kind": "User", "name": user}]
        self.call(
            "POST", f"{rbac}/rolebindings", named | {"roleRef": {"kind": "Role", "name": account}, "subjects": subjects}
        )
        return self.call("POST", f"{accounts}/{account}/token", {"spec": {}})["status"]["token"]
