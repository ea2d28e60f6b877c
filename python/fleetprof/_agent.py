"""Loads the agent, unless the process has one. Without one the program runs on, and its annotations do nothing."""

from __future__ import annotations

import os
import sys

from fleetprof import _native


def _connect() -> tuple[str, str | None]:
    package = os.path.dirname(os.path.realpath(__file__))
    folders = [os.path.join(package, "lib"), package, os.path.normpath(os.path.join(package, "../../lib"))]
    paths = (os.path.join(folder, "libfleetprof.so") for folder in folders)
    path = next((os.fsencode(path) for path in paths if os.path.exists(path)), None)
    try:
        return _native.connect(path), None
    except OSError as error:
        reason = f"{error} (looked in {', '.join(folders)})" if path is None else str(error)
        if sys.stderr is not None:
            print(f"fleetprof: nothing can be recorded: {reason}", file=sys.stderr)
        return "unknown", reason


version, problem = _connect()
