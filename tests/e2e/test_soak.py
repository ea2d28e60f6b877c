"""A quick, seeded part of `./dev soak faults` and `./dev soak races`."""

import random

import pytest

from tests.harness.faults import KILLS, SHORTAGES
from tests.harness.races import race


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("trial", KILLS + SHORTAGES)
def test_no_file_is_half_written_and_the_counts_add_up(machine, trial, seed):
    trial(machine, random.Random(seed))


def test_racing_clients_leave_a_restless_host_as_it_was(machine):
    first, last = race(machine, rounds=2, cycles=150, seed=1)
    # A thread, a descriptor, a mapping or a buffer that each cycle left behind would exceed these.
    assert last.threads < first.threads + 30 and last.descriptors < first.descriptors + 30
    assert last.mebibytes < first.mebibytes + 16 and last.mappings < first.mappings + 140
