"""One Python process that runs the code of many tests, because importing PyTorch takes seconds."""

import contextlib
import itertools
import json
import os
from pathlib import Path

from tests.harness.machine import new_machine
from tests.harness.paths import PYTHON
from tests.harness.traces import only_trace

# Another interpreter whose PyTorch is to be tested, such as one with PyPI's wheel.
TORCH_PYTHON = os.environ.get("FLEETPROF_TORCH_PYTHON") or PYTHON

_LOOP = """
    import json, sys, traceback
    import fleetprof

    names = {"fleetprof": fleetprof, "__name__": "__main__"}
    for line in sys.stdin:
        path, logdir, options = json.loads(line)
        try:
            with open(path) as file:
                code = compile(file.read(), path, "exec")
            if logdir is None:
                exec(code, names)
            else:
                with fleetprof.profile(logdir, **options):
                    exec(code, names)
            print(json.dumps([None, names.pop("result", None)]))
        except BaseException:
            print(json.dumps([traceback.format_exc(), None]))
"""


def pythons():
    """The tests' own Python, and those in FLEETPROF_PYTHONS, parted by colons."""
    others = filter(None, os.environ.get("FLEETPROF_PYTHONS", "").split(":"))
    return [PYTHON, *map(Path, others)]


def python_id(python):
    return "own" if python == PYTHON else python.resolve().name


class Interpreter:
    """Pieces of code share their globals, where `fleetprof` is imported."""

    def __init__(self, machine, python):
        self.machine = machine
        self.host = machine.spawn(python, machine.script(_LOOP))
        self._logdirs = (machine.folder / f"logs{number}" for number in itertools.count())
        self.version = tuple(self.run("import sys; result = sys.version_info[:2]"))

    def _send(self, source, logdir, options):
        self.host.send(json.dumps([str(self.machine.script(source)), logdir and str(logdir), options]))
        error, self.result = json.loads(self.host.read_line())
        assert error is None, error

    def run(self, source):
        """Returns what the code assigns to `result`."""
        self._send(source, None, {})
        return self.result

    def record(self, source, **options):
        """Runs the code in a session with the options of fleetprof.start, and returns the trace."""
        logdir = next(self._logdirs)
        self._send(source, logdir, options)
        return only_trace(logdir)


@contextlib.contextmanager
def interpreter(folder, python):
    with new_machine(folder) as machine:
        session = Interpreter(machine, python)
        yield session
        session.host.finish()
        assert "fleetprof:" not in session.host.errors()
