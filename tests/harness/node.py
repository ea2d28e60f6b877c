"""Stands in for a kubelet: it runs the pods that the real controllers make, as their specifications say, with runc.

Each pod has a network of its own. Nothing is scheduled, pulled or restarted, and no NetworkPolicy is enforced.
"""

import base64
import contextlib
import http.client
import itertools
import os
import re
import ssl
import tempfile
from pathlib import Path

from tests.harness.containers import Engine, bind
from tests.harness.machine import wait_until
from tests.harness.network import Network


def _expand(text, env):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)


def _bytes(quantity):
    return quantity and int(quantity[:-2]) << {"Mi": 20, "Gi": 30}[quantity[-2:]]


class Node(Engine):
    def __init__(self, cluster, network, images):
        super().__init__(cluster.machine)
        self.cluster, self.network, self.images = cluster, network, images
        self.memory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="fp-", dir="/dev/shm")))
        self.numbers = itertools.count(1)
        self._started = set()
        # This is a setting of the test's own network.
        with network.entered():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    def claim(self, namespace, name):
        """The folder behind a volume claim."""
        self.cluster.call("GET", f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}", None)
        return self.machine.folder / "claims" / namespace / name

    def run(self, namespace, selector, count):
        """Waits for so many new pods, and starts them."""

        def new():
            pods = self.cluster.call("GET", f"/api/v1/namespaces/{namespace}/pods?labelSelector={selector}", None)
            found = [pod for pod in pods["items"] if pod["metadata"]["uid"] not in self._started]
            return len(found) == count and found

        found = wait_until(new, f"{count} pods with {selector}")
        self._started |= {pod["metadata"]["uid"] for pod in found}
        return [Pod(self, pod) for pod in found]


class Pod:
    def __init__(self, node, pod):
        self.node, self.metadata, self.spec = node, pod["metadata"], pod["spec"]
        self.name, self.namespace = self.metadata["name"], self.metadata["namespace"]
        self._api = f"/api/v1/namespaces/{self.namespace}"
        self.network = node.enter_context(contextlib.closing(Network()))
        number = next(node.numbers)
        self.address = node.network.connect(self.network, number)
        self.network.ip(f"route add default via 198.18.{number}.1")
        self.volumes = {volume["name"]: self._make_volume(volume) for volume in self.spec.get("volumes", [])}
        self.sync_secrets()
        for container in self.spec.get("initContainers", []):
            self._start(container).process.finish()
        self.start()
        self._report(phase="Running", podIP=self.address, podIPs=[{"ip": self.address}])

    def _report(self, **status):
        self.node.cluster.call("PATCH", f"{self._api}/pods/{self.name}/status", {"status": status})

    def _secret(self, name, optional=False):
        secret = self.node.cluster.find(f"{self._api}/secrets/{name}")
        assert secret or optional, f"{self.name} would wait for the secret {name}"
        return {key: base64.b64decode(value) for key, value in (secret or {}).get("data", {}).items()}

    def _make_volume(self, volume):
        (kind,) = volume.keys() - {"name"}
        assert kind in ("emptyDir", "secret", "projected", "persistentVolumeClaim")
        if kind == "persistentVolumeClaim":
            folder = self.node.claim(self.namespace, volume[kind]["claimName"])
        else:
            home = self.node.memory if volume[kind].get("medium") == "Memory" else self.node.machine.folder / "pods"
            folder = home / self.metadata["uid"] / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        if kind == "emptyDir":
            folder.chmod(0o777)
        elif kind == "persistentVolumeClaim":  # A new file system is root's, and only fsGroup opens it.
            os.chown(folder, 0, self.spec["securityContext"].get("fsGroup", 0))
            folder.chmod(0o2775)
        elif kind == "projected":
            request = f"{self._api}/serviceaccounts/{self.spec['serviceAccountName']}/token"
            (folder / "token").write_text(self.node.cluster.call("POST", request, {"spec": {}})["status"]["token"])
            (folder / "ca.crt").write_text(self.node.cluster.ca.read_text())
            (folder / "namespace").write_text(self.namespace)
        return folder

    def sync_secrets(self):
        """Replaces each secret's files all at once, by the link that leads to them."""
        for volume in self.spec.get("volumes", []):
            if secret := volume.get("secret"):
                folder = self.volumes[volume["name"]]
                version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
                version.chmod(0o755)
                for key, value in self._secret(secret["secretName"], secret.get("optional")).items():
                    (version / key).write_bytes(value)
                    (version / key).chmod(secret["defaultMode"])
                    with contextlib.suppress(FileExistsError):
                        (folder / key).symlink_to(f"..data/{key}")
                (folder / "..new").symlink_to(version.name)
                (folder / "..new").rename(folder / "..data")

    def _environment(self, container):
        env = {"KUBERNETES_SERVICE_HOST": self.node.cluster.address, "KUBERNETES_SERVICE_PORT": "6443"}
        for source in container.get("envFrom", []):
            env |= {key: value.decode() for key, value in self._secret(source["secretRef"]["name"]).items()}
        for entry in container.get("env", []):
            if "valueFrom" in entry:
                path = entry["valueFrom"]["fieldRef"]["fieldPath"]
                group, key = re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", path).groups()
                env[entry["name"]] = self.metadata[group][key]
            else:
                env[entry["name"]] = _expand(entry.get("value", ""), env)
        return env

    def _start(self, container):
        image = self.node.images[container["image"]]
        env = self._environment(container)
        command = container.get("command") or image.config.get("Entrypoint", [])
        arguments = container.get("args") or ([] if "command" in container else image.config["Cmd"])
        security = self.spec["securityContext"] | container.get("securityContext", {})
        uid, gid = map(int, image.config["User"].split(":"))
        mounts = [
            bind(self.volumes[mount["name"]], mount["mountPath"], mount.get("readOnly"))
            for mount in container.get("volumeMounts", [])
        ]
        with self.network.entered():
            return self.node.start(
                image,
                [_expand(word, env) for word in command + arguments],
                env,
                mounts,
                user=(security.get("runAsUser", uid), security.get("runAsGroup", gid)),
                memory=_bytes(container["resources"].get("limits", {}).get("memory")),
            )

    def start(self):
        """Starts its first container, or starts it again."""
        self.container = self._start(self.spec["containers"][0])
        self.process = self.container.process

    def wait_until_ready(self):
        container = self.spec["containers"][0]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}

        def passes(probe):
            assert self.process.poll() is None, self.process.errors()
            address = f"{self.address}:{ports[probe['port']]}"
            if probe["scheme"] == "HTTPS":  # A probe checks no certificate.
                connection = http.client.HTTPSConnection(address, context=ssl._create_unverified_context())
            else:
                connection = http.client.HTTPConnection(address)
            with contextlib.suppress(ConnectionRefusedError), contextlib.closing(connection):
                connection.request("GET", probe["path"])
                return connection.getresponse().status == 200

        probes = [container[kind + "Probe"]["httpGet"] for kind in ("startup", "readiness", "liveness")]
        wait_until(lambda: all(map(passes, probes)), f"the probes of {self.name}")
        self._report(conditions=[{"type": "Ready", "status": "True"}])

    def finish(self):
        """Waits for its end, and returns its exit status."""
        self.process.communicate(timeout=120)
        self._report(phase="Succeeded" if self.process.returncode == 0 else "Failed")
        return self.process.returncode
