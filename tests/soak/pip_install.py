"""`pip install git+file://...` of the last commit, into a new virtual environment that then does the main job.

./dev soak pip_install
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.harness.installed import SERVER, Elsewhere, main_job
from tests.harness.machine import Machine
from tests.harness.paths import BAZEL_ENV, CACHE, PYTHON39_ENV, ROOT


def workspaces():
    """The checkouts for which Bazel keeps outputs."""
    return {file.read_text() for file in BAZEL_ENV.glob("share/bazel/*/DO_NOT_BUILD_HERE")}


def main():
    with tempfile.TemporaryDirectory(prefix="fp-", dir="/tmp") as name:
        folder = Path(name)
        machine = Machine(folder, folder / "runtime")
        elsewhere = Elsewhere(folder)
        machine.run(*elsewhere.words, elsewhere.python, "-m", "venv", folder / "env")

        # The build needs the cache, so only the environment's Python is put where it will be afterwards.
        mount = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
        words = *elsewhere.words[:4], mount, "sh", PYTHON39_ENV, folder / "python"
        pip = folder / "env/bin/pip", "install", "--no-index", "--no-cache-dir", f"git+{ROOT.as_uri()}"
        env = machine.env | {"FLEETPROF_CACHE": str(CACHE), "PYTHONPATH": "", "TMPDIR": name}
        began = time.monotonic()
        subprocess.run([*words, *pip], env=env, check=True)
        print(f"pip took {time.monotonic() - began:.0f} s")
        assert not any(workspace.startswith(name) for workspace in workspaces()), "the build left its outputs behind"

        try:
            fleetprof = *elsewhere.words, folder / "env/bin/fleetprof"
            main_job(machine, fleetprof, [folder / "env/bin/python", machine.script(SERVER)])
        finally:
            machine.close()
    print("It ran, captured, summarised, queried and served.")


if __name__ == "__main__":
    sys.exit(main())
