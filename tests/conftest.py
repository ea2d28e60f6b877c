"""Fixtures for the end-to-end tests. Run them with `./dev test e2e`."""

import signal

import pytest

from tests.harness.machine import new_machine

# A shell's background job ignores SIGINT, and so would every program that a test starts and then interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def machine(tmp_path):
    with new_machine(tmp_path) as machine:
        yield machine
