"""Where the things under test and the peers are. `./dev test e2e` sets the variables."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "dist"
FLEETPROF = DIST / "bin/fleetprof"
AGENT = DIST / "lib/libfleetprof.so"
BUILT = ROOT / "bazel-bin"
PUPPET = BUILT / "tests/puppet/puppet"

BUILD_ENV = Path(os.environ["FLEETPROF_BUILD_ENV"])
TEST_ENV = Path(os.environ["FLEETPROF_TEST_ENV"])
PEERS_ENV = Path(os.environ["FLEETPROF_PEERS_ENV"])
DEVICES_ENV = Path(os.environ["FLEETPROF_DEVICES_ENV"])
RUNTIMES_ENV = Path(os.environ["FLEETPROF_RUNTIMES_ENV"])  # Has PoCL, Level Zero's loader, pyopencl and nvtx.
CLUSTER_ENV = Path(os.environ["FLEETPROF_CLUSTER_ENV"])
DEBIAN_ENV = Path(os.environ["FLEETPROF_DEBIAN_ENV"])
USERS_ENV = Path(os.environ["FLEETPROF_USERS_ENV"])  # Has zsh, fish, CMake, make and pkg-config.
BAZEL_ENV = Path(os.environ["FLEETPROF_BAZEL_ENV"])
PYTHON39_ENV = Path(os.environ["FLEETPROF_PYTHON39_ENV"])

CACHE = BUILD_ENV.parents[1]
# With these variables, `./dev` uses what the tests are running from, and does not build it again.
PREBUILT = {"FLEETPROF_PREBUILT": "1", "FLEETPROF_CACHE": str(CACHE)}

CC = BUILD_ENV / "bin/x86_64-conda-linux-gnu-gcc"
CXX = BUILD_ENV / "bin/x86_64-conda-linux-gnu-g++"
PYTHON = Path(sys.executable)  # Has PyTorch, Transformers and grpcio.
CHECKS_PYTHON = Path(os.environ["FLEETPROF_CHECKS_ENV"]) / "bin/python"  # Has other readers of our formats.


def unavailable(why):
    """Skips a test for what the machine lacks. In CI, which must lack nothing, fails it."""
    if os.environ.get("CI"):
        pytest.fail(f"CI may not skip this: {why}")
    pytest.skip(why)


def require_isolation():
    """For what may run only where it can reach nothing but loopback, and nothing else can reach it."""
    if os.environ.get("FLEETPROF_ISOLATED") != "1":
        unavailable("this test needs a network namespace, and none can be made here")


def peers_python():
    """The Python that has XProf, JAX and TensorFlow, which listen on every interface."""
    require_isolation()
    return PEERS_ENV / "bin/python"


def recording(name):
    """A trace that another project recorded."""
    if not os.environ.get("FLEETPROF_RECORDINGS"):
        pytest.skip("FLEETPROF_RECORDINGS does not name a folder of recordings")
    return Path(os.environ["FLEETPROF_RECORDINGS"]) / name
