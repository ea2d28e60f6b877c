"""Builds the stand-ins for CUDA's driver and CUPTI, against NVIDIA's headers of each supported release."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

from tests.harness.paths import CXX, PYTHON, ROOT

RELEASES = {12: "FLEETPROF_CUDA12_ENV", 13: "FLEETPROF_DEVICES_ENV"}

_built = tempfile.TemporaryDirectory(prefix="fp-cuda-")


def real_cupti(release):
    return Path(os.environ[RELEASES[release]]) / f"targets/x86_64-linux/lib/libcupti.so.{release}"


@functools.cache
def stand_ins(release):
    """The variables with which a host can import tests.cuda.gpu."""
    folder = Path(_built.name) / str(release)
    folder.mkdir(exist_ok=True)
    headers = real_cupti(release).parents[1] / "include"
    cupti = f"libcupti.so.{release}"
    for names, soname in ((["driver.cc", "launches.cc"], "libcuda.so.1"), (["cupti.cc"], cupti)):
        options = [
            "-std=c++20",
            "-shared",
            "-fPIC",
            "-pthread",
            f"-I{ROOT}",
            "-isystem",
            headers,
            f"-Wl,-soname,{soname}",
        ]
        sources = [ROOT / "tests/cuda" / name for name in names]
        subprocess.run([CXX, *options, *sources, "-ldl", "-o", folder / soname], check=True)
    return {
        "STANDIN_FOLDER": str(folder),
        "STANDIN_CUPTI": str(folder / cupti),
        "STANDIN_REAL_CUPTI": str(real_cupti(release)),
    }


def run_host(machine, release, source, quiet=True, **variables):
    """Runs Python source, to which `gpu`, `fleetprof` and a few modules are imported."""
    imports = "import ctypes, os, sys, threading, time\nimport fleetprof\nfrom tests.cuda import gpu\n"
    script = machine.script(source, imports)
    result = machine.run(PYTHON, script, env=stand_ins(release) | variables)
    assert not (quiet and result.stderr), result.stderr
    return result
