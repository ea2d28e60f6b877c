"""Fixtures for the end-to-end tests. Run them with `./dev test e2e`."""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from tests.harness.machine import Machine

# A shell's background job ignores SIGINT, and so would every program that a test starts and then interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def machine(tmp_path):
    """A place to run processes, in which agents see only each other. Whatever is still running at the end is killed."""
    runtime = Path(tempfile.mkdtemp(prefix="fp-", dir="/tmp"))  # pytest's own folders are too long for a socket.
    machine = Machine(tmp_path, runtime)
    yield machine
    machine.close()
    shutil.rmtree(runtime, ignore_errors=True)
