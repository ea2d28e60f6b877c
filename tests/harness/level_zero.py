"""Runs hosts on Intel's real loader and layers, over the stand-in for its driver."""

import os
from pathlib import Path

from tests.harness.paths import BUILT, PYTHON, RUNTIMES_ENV, unavailable

DRIVER = BUILT / "tests/level_zero/libze_stand_in.so"
LOADERS = {"1.21": RUNTIMES_ENV, "1.33": Path(os.environ["FLEETPROF_LEVEL_ZERO_NEW_ENV"])}


def variables(loader="1.21"):
    """With these, a host can import tests.level_zero.xpu."""
    if not DRIVER.exists():
        unavailable("the build could not get Level Zero's headers")
    return {
        "STANDIN_LOADER": str(LOADERS[loader] / "lib/libze_loader.so.1"),
        "ZE_ENABLE_ALT_DRIVERS": str(DRIVER),
        "ZE_ENABLE_VALIDATION_LAYER": "1",
        "ZE_ENABLE_PARAMETER_VALIDATION": "1",
    }


def run_host(machine, source, loader="1.21", **more):
    """Runs Python source, which has `xpu` and `profile(logdir)`, and returns what it printed."""
    prelude = (
        "import ctypes, functools, json, os, threading, time\nimport fleetprof\nfrom tests.level_zero import xpu\n"
        "profile = functools.partial(fleetprof.profile, sources='annotations,xpu')\n"
    )
    script = machine.script(source, prelude)
    result = machine.run(PYTHON, script, env=variables(loader) | more)
    assert result.stderr == ""
    return result.stdout
