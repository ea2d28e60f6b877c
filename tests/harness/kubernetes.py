"""A real kube-apiserver on etcd, with RBAC. It has no nodes, so a test says where its pods run."""

import http.client
import json
import secrets
import ssl

from tests.harness.machine import wait_until
from tests.harness.paths import CLUSTER_ENV, TEST_ENV

BIN = CLUSTER_ENV / "bin"


class Cluster:
    """Start it and call it inside a network namespace."""

    server = "https://127.0.0.1:6443"

    def __init__(self, machine):
        self.machine = machine
        self.ca = machine.folder / "certs/apiserver.crt"
        self.admin_token = secrets.token_hex()
        (machine.folder / "tokens.csv").write_text(f"{self.admin_token},admin,1,system:masters\n")
        self.openssl("genrsa -out accounts.key 2048")
        self.openssl("req -x509 -newkey rsa:2048 -nodes -keyout user.key -out user.crt -subj /CN=carol -days 2")
        machine.spawn(BIN / "etcd", "--data-dir=etcd", "--unsafe-no-fsync")
        api = machine.spawn(
            BIN / "kube-apiserver",
            *("--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certs", "--secure-port=6443"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--service-cluster-ip-range=198.51.100.0/24", "--service-account-issuer=https://kubernetes.default.svc"),
            *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
            *("--token-auth-file=tokens.csv", "--client-ca-file=user.crt", "--authorization-mode=RBAC"),
            "--disable-admission-plugins=ServiceAccount",
        )

        def is_ready():
            assert api.poll() is None, api.errors()
            try:
                context = ssl.create_default_context(cafile=self.ca)
                self._connection = http.client.HTTPSConnection("127.0.0.1", 6443, context=context)
                return self._send("GET", "/readyz")[0] == 200
            except OSError:
                return False

        wait_until(is_ready, "the API server", timeout=120)

    def openssl(self, arguments):
        self.machine.run(TEST_ENV / "bin/openssl", *arguments.split())

    def _send(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.admin_token}", "Content-Type": kind}
        self._connection.request(method, path, body and json.dumps(body), headers)
        response = self._connection.getresponse()
        return response.status, response.read()

    def call(self, method, path, body):
        status, reply = self._send(method, path, body)
        assert status < 300, reply
        return json.loads(reply)

    def add_namespace(self, name):
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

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
