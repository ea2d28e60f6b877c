"""Uses an installed fleetprof where neither the checkout nor the build's cache can be reached."""

import json
import re
import subprocess
import urllib.request

from tests.harness.machine import free_address
from tests.harness.paths import CACHE, PYTHON39_ENV, ROOT, unavailable

SERVER = """
import time
import fleetprof

@fleetprof.scope
def decode():
    time.sleep(0.002)

print("ready", flush=True)
while True:
    decode()
"""


def new_mount_namespace():
    """The words that run a command in a mount namespace of its own."""
    for options in ("-m", "-rm"):
        if subprocess.run(["unshare", options, "true"], capture_output=True).returncode == 0:
            return ["unshare", options]
    unavailable("this test needs a mount namespace")


class Elsewhere:
    """Another machine, as far as files go: `words` before a command run it there. It has Python 3.9 at `python`."""

    def __init__(self, folder):
        (folder / "python").mkdir()
        self.python = folder / "python/bin/python3"
        hide = 'mount --bind "$1" "$2" && mount -t tmpfs none "$3" && mount -t tmpfs none "$4" && shift 4 && exec "$@"'
        hidden = PYTHON39_ENV, folder / "python", CACHE, ROOT
        plain = "env", "-u", "PYTHONPATH", "PATH=/usr/bin:/bin"
        self.words = [*new_mount_namespace(), "sh", "-c", hide, "sh", *hidden, *plain]

    def install(self, folder, wheel):
        """Makes a virtual environment that has only the wheel, and returns its bin/."""
        subprocess.run([*self.words, self.python, "-m", "venv", "--without-pip", folder], check=True, cwd="/")
        self.pip("--python", folder / "bin/python", "install", wheel)
        return folder / "bin"

    def pip(self, *arguments):
        options = "--quiet", "--no-index", "--no-cache-dir", "--root-user-action=ignore"
        subprocess.run([*self.words, self.python, "-m", "pip", *arguments, *options], check=True, cwd="/")


def main_job(machine, fleetprof, server):
    """Runs a server that prints "ready" and has scopes named "decode", captures it, and reads the run in each way.

    `fleetprof` and `server` are the words of commands. Returns the server's process, which still runs.
    """
    address, hub_address, logdir = free_address(), free_address(), machine.logdir
    host = machine.spawn(*fleetprof, "run", "--listen", address, "--", *server)
    host.expect("ready")
    assert machine.run(*fleetprof, "capture", address, "--duration", "1s", "--logdir", logdir).stderr == ""
    assert "decode" in machine.run(*fleetprof, "summary", logdir).stdout
    sql = "SELECT 'found ' || count(*) FROM events WHERE name = 'decode'"
    assert re.search(r"found [1-9]", machine.run(*fleetprof, "query", logdir, sql).stdout)

    options = "--logdir", logdir, "--listen", hub_address, "--cache", machine.folder / "cache"
    hub = machine.spawn(*fleetprof, "serve", address, *options)
    while not hub.read_line().startswith("The hub is at "):
        pass
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path):
        with opener.open(f"http://{hub_address}/{path}", timeout=100) as response:
            return response.read().decode()

    (script,) = re.findall(r'<script[^>]* src="([^"]+)"', get(""))
    assert len(get(script.lstrip("./"))) > 10_000
    (run,) = json.loads(get("api/runs"))["runs"]
    assert json.loads(get(f"api/runs/{run['name']}?wait_ms=60000"))["state"] == "ready"

    # This loads the HTTP client, to which the hub answers 404.
    keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_REGION": "c"}
    keys["AWS_ENDPOINT_URL"] = f"http://{hub_address}"
    assert "no such file" in machine.run(*fleetprof, "summary", "s3://bucket/logs", env=keys, status=1).stderr
    assert host.errors() == ""
    return host
