"""Stands for the package that is two folders up.

`fleetprof run` puts the installation's python/ on PYTHONPATH, so that a program of any environment can import
fleetprof. In a wheel that folder holds only this file: site-packages itself would bring every other package along.
"""

import importlib.util
import os
import sys

_package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
_spec = importlib.util.spec_from_file_location(__name__, os.path.join(_package, "__init__.py"))
assert _spec is not None and _spec.loader is not None
sys.modules[__name__] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
