"""Annotates a Python program for fleetprof, and controls the agent from inside it. Importing it loads the agent.

    import fleetprof

    with fleetprof.profile("logs"):
        with fleetprof.scope("decode", batch=8):
            ...

Any thread may call anything here. While nothing records, annotations do nothing.
"""

from fleetprof._agent import version as __version__
from fleetprof._native import (
    Scope,
    async_scope,
    counter,
    flow_in,
    flow_out,
    instant,
    recording,
    scope,
    session_active,
    set_label,
    step,
)
from fleetprof._session import BusyError, Error, NoSessionError, OptionError, Profile, profile, save, start, stop

__all__ = [
    "BusyError",
    "Error",
    "NoSessionError",
    "OptionError",
    "Profile",
    "Scope",
    "__version__",
    "async_scope",
    "counter",
    "flow_in",
    "flow_out",
    "instant",
    "profile",
    "recording",
    "save",
    "scope",
    "session_active",
    "set_label",
    "start",
    "step",
    "stop",
]
