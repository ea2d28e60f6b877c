"""Runs hosts that use the stand-ins for the libraries of Ascend, Cambricon and Kunlun."""

import shutil

from tests.harness.paths import BUILT

FOLDER = BUILT / "tests/vendors"
VARIABLES = {"STANDIN_VENDORS": str(FOLDER), "FLEETPROF_PLUGINS": str(FOLDER / "libfleetprof_xpti.so")}
IMPORTS = "from tests.vendors.devices import Cnpapi, Mspti, Xpti\n"


def faulty(machine, *faults):
    """A value for FLEETPROF_PLUGINS."""
    return ",".join(str(shutil.copy(FOLDER / "libfaulty.so", machine.folder / f"lib{fault}.so")) for fault in faults)
