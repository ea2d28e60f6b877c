"""Builds the image with `./dev image`, and runs containers with runc."""

import contextlib
import fcntl
import json
import os
import secrets
import subprocess
import tarfile
from pathlib import Path

from tests.harness.paths import PREBUILT, ROOT, TEST_ENV, unavailable

TOOLS = Path(os.environ["FLEETPROF_CONTAINERS_ENV"])
BASE = Path(os.environ["FLEETPROF_IMAGE_BASE"])
DEPLOY = ROOT / "deploy"

# An application that knows nothing of fleetprof.
TORCH_SERVER = """
import time, torch
print("ready", flush=True)
while True:
    torch.ones(8, 8) @ torch.ones(8, 8)
    time.sleep(0.01)
"""
# One that annotates itself, and starts faster.
ANNOTATED_SERVER = """
import time, fleetprof
print("ready", flush=True)
while True:
    with fleetprof.scope("request"):
        time.sleep(0.01)
"""


class Image:
    def __init__(self, root, config, mounts=()):
        self.root, self.config, self.mounts = root, config, list(mounts)


def _require_root():
    if os.geteuid() != 0 or Path("/proc/self/uid_map").read_text().split()[1:3] != ["0", "4294967295"]:
        unavailable("containers with users of their own need root")
    if not BASE.exists():
        unavailable("the image's base needs apt-get")


def fleetprof_image(tmp_path_factory):
    """Unpacks what `./dev image` leaves, once for all of pytest's workers."""
    _require_root()
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "image"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "config.json").exists():
            subprocess.run([ROOT / "dev", "image", folder], env=os.environ | PREBUILT, check=True)
            with tarfile.open(*folder.glob("*-image.tar")) as archive:
                (manifest,) = json.load(archive.extractfile("manifest.json"))
                for name in manifest["Layers"]:
                    with tarfile.open(fileobj=archive.extractfile(name)) as layer:
                        layer.extractall(folder / "root", filter="fully_trusted", numeric_owner=True)
                config = json.load(archive.extractfile(manifest["Config"]))["config"]
            (folder / "config.json").write_text(json.dumps(config | {"Names": manifest["RepoTags"]}))
    return Image(folder / "root", json.loads((folder / "config.json").read_text()))


def application_image(tmp_path_factory):
    """Has Python and PyTorch, and nothing of fleetprof's."""
    _require_root()
    root = tmp_path_factory.mktemp("application") / "root"
    with tarfile.open(BASE) as base:
        base.extractall(root, filter="fully_trusted")
    config = {"Env": [f"PATH={TEST_ENV}/bin:/usr/bin", "OMP_NUM_THREADS=1"], "User": "1000:1000"}
    return Image(root, config | {"Cmd": ["python", "-c", TORCH_SERVER]}, [bind(TEST_ENV, TEST_ENV, read_only=True)])


def bind(source, destination, read_only=False):
    options = ["bind", "ro" if read_only else "rw"]
    return {"type": "bind", "source": str(source), "destination": str(destination), "options": options}


def tmpfs(destination, mode="1777"):
    return {"type": "tmpfs", "source": "tmpfs", "destination": destination, "options": [f"mode={mode}"]}


def _default_system_calls():
    """What Podman and CRI-O let a process with no capabilities call."""
    rules = json.loads((TOOLS / "share/containers/seccomp.json").read_text())["syscalls"]
    allowed = (rule for rule in rules if rule["action"] == "SCMP_ACT_ALLOW" and not rule.get("args"))
    wanted = (rule for rule in allowed if not rule.get("includes") or "amd64" in rule["includes"].get("arches", []))
    return ["socket", *(name for rule in wanted for name in rule["names"])]


class Container:
    """Has a read-only root, no capabilities and its own process ids, in the network of the thread that starts it."""

    def __init__(self, machine, image, command=None, env=None, mounts=(), user=None, memory=None, system_calls=None):
        self.machine = machine
        self.name = "fleetprof-test-" + secrets.token_hex(6)
        self.bundle = machine.folder / self.name
        uid, gid = user or map(int, image.config["User"].split(":"))
        env = dict(entry.split("=", 1) for entry in image.config["Env"]) | (env or {})
        allowed = {"action": "SCMP_ACT_ALLOW", "names": system_calls or _default_system_calls()}
        kernel = [
            {"type": "proc", "source": "proc", "destination": "/proc"},
            {"type": "cgroup", "source": "cgroup", "destination": "/sys/fs/cgroup", "options": ["ro"]},
        ]
        spec = {
            "ociVersion": "1.0.2",
            "root": {"path": str(image.root), "readonly": True},
            "hostname": self.name,
            "process": {
                "args": list(map(str, command or image.config.get("Entrypoint", []) + image.config["Cmd"])),
                "env": [f"{name}={value}" for name, value in env.items()],
                "cwd": "/",
                "user": {"uid": uid, "gid": gid},
                "capabilities": {},
                "noNewPrivileges": True,
            },
            "mounts": [*kernel, tmpfs("/dev", "755"), tmpfs("/dev/shm"), *image.mounts, *mounts],
            "linux": {
                "namespaces": [{"type": kind} for kind in ("pid", "ipc", "uts", "mount")],
                "resources": {"memory": {"limit": memory}} if memory else {},
                "seccomp": {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [allowed]},
            },
        }
        self.bundle.mkdir()
        (self.bundle / "config.json").write_text(json.dumps(spec))
        self.process = machine.spawn(*self._runc("run", "--no-new-keyring", "--bundle", self.bundle))

    def _runc(self, *arguments):
        return TOOLS / "bin/runc", "--root", self.bundle / "state", *arguments, self.name

    def execute(self, *command, **options):
        return self.machine.run(*self._runc("exec"), *command, **options)

    def stop(self, signal="TERM"):
        """Returns its exit status."""
        self.machine.run(*self._runc("kill"), signal)
        return self.process.wait(timeout=120)

    def close(self):
        self.machine.run(*self._runc("delete", "--force"), status=None)


class Engine(contextlib.ExitStack):
    """Removes the containers that it has started."""

    def __init__(self, machine):
        super().__init__()
        self.machine = machine

    def start(self, *arguments, **options):
        return self.enter_context(contextlib.closing(Container(self.machine, *arguments, **options)))
