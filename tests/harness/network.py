"""Network namespaces that stand for hosts, and the faults of the links between them."""

import contextlib
import os
import shutil
import subprocess

from tests.harness.paths import DEBIAN_ENV, unavailable

_LIBRARIES = ["lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu/slurm-wlm"]
# With these variables, the programs of tools/envs/debian.txt run from where they were unpacked.
DEBIAN_VARIABLES = {
    "PATH": "".join(f"{DEBIAN_ENV / folder}:" for folder in ["bin", "sbin", "usr/bin", "usr/sbin"])
    + os.environ["PATH"],
    "LD_LIBRARY_PATH": ":".join(str(DEBIAN_ENV / folder) for folder in _LIBRARIES),
}


def tool(name):
    path = shutil.which(name, path=DEBIAN_VARIABLES["PATH"])
    return path or unavailable(f"this needs {name}, and the machine has neither that nor apt-get")


class Network:
    """A namespace with only loopback. Whatever a thread starts or opens while it has entered is inside."""

    def __init__(self):
        if os.environ.get("FLEETPROF_ISOLATED") != "1":
            unavailable("this needs network namespaces, and none can be made here")
        with self._returning():
            os.unshare(os.CLONE_NEWNET)
            self._fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.ip("link set lo up")

    def close(self):
        os.close(self._fd)

    @staticmethod
    @contextlib.contextmanager
    def _returning():
        with open("/proc/thread-self/ns/net") as home:
            try:
                yield
            finally:
                os.setns(home)

    @contextlib.contextmanager
    def entered(self):
        with self._returning():
            os.setns(self._fd)
            yield self

    def _run(self, *command, **options):
        with self.entered():
            return subprocess.run(
                command, check=True, env=DEBIAN_VARIABLES, text=True, stdout=subprocess.PIPE, **options
            ).stdout

    def ip(self, *commands):
        self._run(tool("ip"), "-batch", "-", input="\n".join(commands) + "\n")

    def connect(self, other, number):
        """Links this network to another, and returns that one's address."""
        self.ip(
            f"link add to{number} type veth peer name uplink netns /proc/{os.getpid()}/fd/{other._fd}",
            f"address add 198.18.{number}.1/24 dev to{number}",
            f"link set to{number} up",
        )
        other.ip(f"address add 198.18.{number}.2/24 dev uplink", "link set uplink up")
        return f"198.18.{number}.2"

    def filter(self, *rules):
        """Replaces the nftables rules for packets that arrive. With none, all is well again."""
        chain = "type filter hook input priority 0; " + "".join(f"{rule}; " for rule in rules)
        self._run(tool("nft"), "-f", "-", input=f"flush ruleset\ntable ip faults {{ chain in {{ {chain} }}; }}\n")

    def counted(self, unit="packets"):
        """The packets or bytes that the rules with a counter have matched."""
        words = self._run(tool("nft"), "list", "ruleset").split()
        return sum(int(words[words.index(unit, at) + 1]) for at, word in enumerate(words) if word == "counter")
