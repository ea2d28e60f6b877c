"""What the packages are called, and what the wheel says of itself."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION: str = re.findall(r'kVersion\[\] = "(.+)"', (ROOT / "local/version.h").read_text(encoding="utf-8"))[0]

TARBALL_FOLDER = f"fleetprof-{VERSION}-linux-x86_64"
TARBALL = f"{TARBALL_FOLDER}.tar.gz"

WHEEL_TAG = "cp39-abi3-manylinux_2_28_x86_64"
WHEEL = f"fleetprof-{VERSION}-{WHEEL_TAG}.whl"
DIST_INFO = f"fleetprof-{VERSION}.dist-info"


def metadata() -> str:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    return f"""\
Metadata-Version: 2.1
Name: fleetprof
Version: {VERSION}
Summary: A profiler for model servers and training jobs that is safe to leave in production
Classifier: Operating System :: POSIX :: Linux
Classifier: Programming Language :: Python :: Implementation :: CPython
Classifier: Typing :: Typed
Requires-Python: >=3.9
Description-Content-Type: text/markdown

{readme}"""
